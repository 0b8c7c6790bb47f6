#include <cmath>

#include "data/loader_fixture.h"

namespace singa {
namespace {

using namespace std::string_literals;
using ::testing::AllOf;
using ::testing::FloatNear;
using ::testing::Pointwise;

template <typename T>
std::string RawBytes(const std::vector<T>& values) {
  return {reinterpret_cast<const char*>(values.data()),
          values.size() * sizeof(T)};
}

std::string Integer(size_t value) {
  return '\4' + LittleEndian(static_cast<int32_t>(value));
}

template <typename T = float>
std::string Matrix(const std::string& key, size_t dimension,
                   const std::vector<T>& values) {
  return key + " \0B"s + (sizeof(T) == 4 ? "FM " : "DM ") +
         Integer(values.size() / dimension) + Integer(dimension) +
         RawBytes(values);
}

std::string Compressed(const std::string& key, const std::string& type,
                       float least, float range, int frames, int dimension) {
  return key + " \0B"s + type + ' ' + RawBytes<float>({least, range}) +
         RawBytes<int32_t>({frames, dimension});
}

std::string Alignment(const std::string& key, const std::vector<int>& labels) {
  std::string bytes = key + " \0B"s + Integer(labels.size());
  for (const int label : labels) bytes += Integer(label);
  return bytes;
}

class ArkTest : public LoaderFixture {
 protected:
  ArkTest() {
    Write("f.ark", features_);
    Write("l.ark", alignments_);
  }

  static std::string Conf(const std::string& more = "") {
    return "backend: 'ark' path: 'f.ark' label_path: 'l.ark' batchsize: 3 " +
           more;
  }

  std::vector<float> AllValues(const std::string& features) {
    Write("x.ark", features);
    const auto loader = Open("backend: 'ark' path: 'x.ark' batchsize: 99");
    const Batch batch = loader->ReadPass(0);
    return Copy(batch.values.first(batch.samples * loader->sample_shape()[0]));
  }

  std::string ErrorOf(const std::string& features,
                      const std::string& alignments) {
    Write("f.ark", features);
    Write("l.ark", alignments);
    return OpenError(Conf());
  }
  std::string FeatureError(const std::string& features) {
    return ErrorOf(features, alignments_);
  }
  std::string AlignmentError(const std::string& alignments) {
    return ErrorOf(features_, alignments);
  }

  const std::string a_ = Matrix("a", 2, {1, 2, 3, 4});
  const std::string features_ = a_ + Matrix("b", 2, {5, 6});
  const std::string alignments_ = Alignment("b", {9}) + Alignment("a", {7, 8});
};
INSTANTIATE_TEST_SUITE_P(Limits, ArkTest, MemoryLimits());

TEST_P(ArkTest, AnUtteranceIsHeldOutWhole) {
  std::string features;
  for (int i = 0; i < 10; ++i) {
    const auto value = static_cast<float>(i);
    features += Matrix<float>(std::to_string(i), 1,
                              {value, value + 0.25F, value + 0.5F});
  }
  Write("x.ark", features);
  const auto held =
      Open("path: 'x.ark' batchsize: 6 validation_share: 0.2")->HeldOut();
  ASSERT_EQ(held->samples(), 6);
  const std::vector<float> values = Copy(held->ReadPass(0).values);
  for (int i = 0; i < 6; ++i)
    EXPECT_EQ(values[i], values[i / 3 * 3] + 0.25F * (i % 3));
}

TEST_P(ArkTest, ReadsEveryFormOfMatrixInOneFile) {
  const std::string all =
      Matrix("f", 2, {1, 2}) + Matrix<double>("d", 2, {3, 4.5}) +
      "t  [\n  5 6 \n  7 -8e-1 ]\nempty  [ ]\n" + Matrix("none", 1, {}) +
      Compressed("c2", "CM2", -1, 65535, 1, 2) +
      RawBytes<uint16_t>({0, 65535}) + Compressed("c3", "CM3", 1, 510, 1, 2) +
      RawBytes<uint8_t>({1, 255}) + Matrix("g", 2, {9, 10});
  const auto expected =
      ElementsAre(1, 2, 3, 4.5, 5, 6, 7, -0.8F, -1, 65534, 3, 511, 9, 10);
  EXPECT_THAT(AllValues(all), expected);
  EXPECT_THAT(AllValues(Gzip(all)), expected);
}

TEST_P(ArkTest, ReadsColumnsCompressedByPercentiles) {
  const std::string matrix =
      Compressed("c", "CM", -10, 65535, 4, 2) +
      RawBytes<uint16_t>({0, 64, 320, 950, 10, 12, 14, 16}) +
      RawBytes<uint8_t>({1, 65, 193, 255, 0, 32, 128, 192});
  EXPECT_THAT(AllValues(matrix),
              Pointwise(FloatNear(1e-4), {-9, 0, 56, 1, 320, 3, 940, 4}));
}

TEST_P(ArkTest, SplicesWithinEachUtterance) {
  Write("f.ark", Matrix("a", 1, {1, 2, 3, 4}) + Matrix<double>("b", 1, {5}));
  const auto loader = Open(
      "backend: 'ark' path: 'f.ark' left_context: 2 right_context: 1 "
      "batchsize: 5");
  EXPECT_THAT(loader->sample_shape(), ElementsAre(4));
  EXPECT_THAT(Copy(loader->Read(0).values),
              ElementsAre(1, 1, 1, 2, 1, 1, 2, 3, 1, 2, 3, 4, 2, 3, 4, 4,  //
                          5, 5, 5, 5));
  EXPECT_THAT(InputErrorOf([&] { loader->CheckLabels(2, "loss"); }),
              HasSubstr("name their file in `label_path`"));
}

TEST_P(ArkTest, SplicesWholeFramesIntoTheWrittenShape) {
  const auto loader = Open(Conf("left_context: 1 shape: [2, 2]"));
  EXPECT_THAT(loader->sample_shape(), ElementsAre(2, 2));
  EXPECT_THAT(Copy(loader->Read(0).values),
              ElementsAre(1, 2, 1, 2, 1, 2, 3, 4, 5, 6, 5, 6));
  EXPECT_THAT(OpenError(Conf("left_context: 1 shape: 2")),
              HasSubstr("2 x 2 = 4 values, but shape (2) needs 2"));
}

TEST_P(ArkTest, MatchesKeysAcrossFilesInAnyOrder) {
  Write("g.ark", Matrix("c", 2, {7, 8}));
  Write("l.ark", "unused -5 1000\nc 1 \n");
  Write("m.gz", Gzip(Alignment("b", {9})));
  Write("n.ark", "a  [ 7 8 ]\n");
  const auto loader = Open(Conf("path: 'g.ark' label_path: ['m.gz', 'n.ark']"));
  EXPECT_EQ(loader->samples(), 4);
  const Batch batch = loader->Read(1);
  EXPECT_THAT(Copy(batch.values), ElementsAre(3, 4, 5, 6, 7, 8));
  EXPECT_THAT(Copy(batch.labels), ElementsAre(8, 9, 1));
  loader->CheckLabels(10, "loss");
  EXPECT_THAT(InputErrorOf([&] { loader->CheckLabels(9, "loss"); }),
              AllOf(HasSubstr("m.gz, utterance \"b\", frame 1: label 9"),
                    HasSubstr("transition ids")));
}

TEST_P(ArkTest, ReadsTextAsEditorsSaveIt) {
  Write("f.ark",
        "\xef\xbb\xbf"
        "a\t[\r\n1\t2\r\n\r\n3 4]\r\nb [ +5 6.0\r]");
  Write("l.ark",
        "\xef\xbb\xbf"
        "b\t9\r\n\r\nempty\n  a 7  8");
  const auto loader = Open(Conf());
  const Batch batch = loader->Read(0);
  EXPECT_THAT(Copy(batch.values), ElementsAre(1, 2, 3, 4, 5, 6));
  EXPECT_THAT(Copy(batch.labels), ElementsAre(7, 8, 9));
}

TEST_P(ArkTest, KeepsALargeSetOnDiskAndUnspliced) {
  std::vector<float> values(100000);
  for (size_t i = 0; i < values.size(); ++i) values[i] = i;
  const std::string large = Matrix("a", 1, values) + Matrix("b", 1, values);
  for (const std::string& contents : {large, Gzip(large)}) {
    Write("f.ark", contents);
    const auto loader =
        Open("backend: 'ark' path: 'f.ark' right_context: 2 batchsize: 1");
    EXPECT_THAT(Copy(loader->Read(199998).values),
                ElementsAre(99998, 99999, 99999));
    EXPECT_LT(loader->memory_bytes(), (OnDisk() ? 0 : large.size()) + 1000);
  }
}

TEST_P(ArkTest, RefusesEveryCutInsideAnUtterance) {
  const auto cut_off =
      AllOf(HasSubstr(".ark, utterance"), HasSubstr("cut off"));
  for (const std::string& b :
       {Matrix("b", 2, {5, 6}), "b  [\n  5 6 ]"s,
        Compressed("b", "CM", 0, 1, 1, 2) + std::string(18, '\1')}) {
    for (size_t size = 1; size < b.size(); ++size)
      EXPECT_THAT(FeatureError(a_ + b.substr(0, size)), cut_off);
  }
  const std::string extra = Alignment("c", {1, 2});
  for (size_t size = 1; size < extra.size(); ++size)
    EXPECT_THAT(AlignmentError(alignments_ + extra.substr(0, size)), cut_off);
}

TEST_P(ArkTest, RefusesUtterancesThatDisagree) {
  EXPECT_THAT(AlignmentError("a 1 2 3\nb 1\n"),
              HasSubstr("f.ark, utterance \"a\": it has 2 frames, but its "
                        "alignment in l.ark has 3"));
  EXPECT_THAT(AlignmentError("a 1 2\n"),
              HasSubstr("utterance \"b\": it has no alignment in l.ark"));
  EXPECT_THAT(AlignmentError(alignments_ + "a 1 2\n"),
              HasSubstr("l.ark, utterance \"a\": the key has already"));
  EXPECT_THAT(FeatureError(a_ + Matrix("b", 3, {1, 2, 3})),
              HasSubstr("\"b\": its frames have 3 values, but those of f.ark, "
                        "utterance \"a\" have 2"));
  Write("f.ark", features_);
  Write("g.ark", a_);
  EXPECT_THAT(OpenError(Conf("path: 'g.ark'")),
              HasSubstr("g.ark, utterance \"a\": the key has already occurred "
                        "in f.ark"));
}

TEST_P(ArkTest, RefusesBadValuesAndHeaders) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {Matrix("a", 2, {1, 2, NAN, 4}), "\"a\": value 1 of frame 2 is nan"},
      {Matrix<double>("a", 1, {1e300}), "frame 1 is 1e+300"},
      {Compressed("a", "CM3", INFINITY, 1, 1, 1) + 'x', "frame 1 is inf"},
      {"a [\n1 2\n3 nan ]", "value 2 of frame 2 is \"nan\""},
      {"a [\n1,5 2 ]", "value 1 of frame 1 is \"1,5\""},
      {"a [\n1 2\n3 ]", "frame 2 has 1 values, but frame 1 has 2"},
      {Compressed("a", "CM", 0, 1, -1, 2), "gives -1 frames of 2 values"},
      {Compressed("a", "CM", 0, 1, 1, 0), "gives 1 frames of 0 values"},
      {Compressed("a", "CM", 0, 1, 1, INT32_MAX), "cut off"},
      {Compressed("a", "CM2", 0, 1, INT32_MAX, 2), "damaged"},
      {"a \0BFV "s + Integer(1) + "1234", "its type is \"FV\""},
      {a_ + "\0\0\0\0"s, "\"a\": no key follows it at byte 34"},
      {"c [ ]\n", "f.ark has no frames"}};
  for (const auto& [features, message] : cases)
    EXPECT_THAT(FeatureError(features), HasSubstr(message));
  EXPECT_THAT(AlignmentError("a 1 2.5\n"), HasSubstr("frame 2 is \"2.5\""));
  EXPECT_THAT(AlignmentError("a [ 1 1 ] [ 2 1 ]\n"), HasSubstr("posteriors"));
  EXPECT_THAT(AlignmentError(Alignment("a", {1}) + Integer(7) + Integer(0)),
              HasSubstr("posteriors"));
}

TEST_P(ArkTest, ExplainsTheWrongFile) {
  const auto swap = HasSubstr("swap the two");
  EXPECT_THAT(ErrorOf(alignments_, features_), swap);
  EXPECT_THAT(ErrorOf("a 7 8\n", "a  [\n  1 2 ]\n"), swap);
  EXPECT_THAT(FeatureError(alignments_), swap);
  EXPECT_THAT(FeatureError("a 7 8\n"), swap);
  EXPECT_THAT(FeatureError("a /data/raw.1.ark:12\n"), HasSubstr("an .scp"));
  EXPECT_THAT(AlignmentError("a ali.ark:2\n"), HasSubstr("an .scp"));
  EXPECT_THAT(FeatureError("1,2,3\n"), HasSubstr("kCSVInput"));
  EXPECT_THAT(OpenError("backend: 'ark' path: 'ark:f.ark' batchsize: 1"),
              HasSubstr("\"ark:f.ark\" is a Kaldi specifier"));
}

TEST_P(ArkTest, IsToldFromTheFileAndOtherBackendsPointToIt) {
  EXPECT_TRUE(
      Open("path: 'f.ark' label_path: 'l.ark' batchsize: 1")->has_labels());
  EXPECT_THAT(
      OpenError(
          "backend: 'idx' path: 'f.ark' label_path: 'l.ark' batchsize: 1"),
      HasSubstr("looks like a Kaldi archive"));
  EXPECT_THAT(
      OpenError("backend: 'idx' path: 'f.ark' right_context: 0 batchsize: 1"),
      HasSubstr("`right_context` is for backend \"ark\""));
}

}  // namespace
}  // namespace singa
