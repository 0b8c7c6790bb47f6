#include <cmath>

#include "data/loader_fixture.h"

namespace singa {
namespace {

using namespace std::string_literals;
using ::testing::AllOf;

class KvfileTest : public LoaderFixture {
 protected:
  static constexpr const char* kConf = "path: 'a.bin' batchsize: 3 shape: 2 ";

  std::string ErrorOf(const std::string& content) {
    Write("a.bin", content);
    return OpenError(std::string(kConf) + "backend: 'kvfile'");
  }
};
INSTANTIATE_TEST_SUITE_P(Limits, KvfileTest, MemoryLimits());

TEST_P(KvfileTest, ReadsPixelsAndFloatsInAnyEncoding) {
  // `data` unpacked and before the label; it wins over `pixel`.
  const std::string unusual = '\x25' + LittleEndian(5.0F) + '\x25' +
                              LittleEndian(6.0F) + PixelRecord(300, "xy");
  Write("a.bin", Entry(PixelRecord(1, "\x07\xff"), "") +
                     Entry(FloatRecord(2, {-1.5, 3})) + Entry(unusual));
  const auto loader = Open(kConf);
  const Batch batch = loader->Read(0);
  EXPECT_THAT(Copy(batch.values), ElementsAre(7, 255, -1.5, 3, 5, 6));
  EXPECT_THAT(Copy(batch.labels), ElementsAre(1, 2, 300));
}

TEST_P(KvfileTest, ADirectoryStandsForItsShard) {
  std::filesystem::create_directory("set");
  const std::string conf = "path: 'set' batchsize: 1 shape: 1";
  EXPECT_THAT(OpenError(conf), HasSubstr("holds no image"));
  EXPECT_THAT(OpenError("backend: 'kvfile' " + conf),
              HasSubstr("set/shard.dat"));
  Write("set/shard.dat", Entry(FloatRecord(0, {4})));
  EXPECT_THAT(Copy(Open(conf)->Read(0).values), ElementsAre(4));
}

TEST_P(KvfileTest, RefusesEveryCutInsideARecord) {
  const std::string entry = Entry(PixelRecord(1, "ab"));
  for (size_t size = 1; size < entry.size(); ++size) {
    EXPECT_THAT(ErrorOf(entry + entry.substr(0, size)),
                HasSubstr("a.bin, record 2: the file is cut off"));
  }
}

TEST_P(KvfileTest, RefusesBadRecords) {
  const std::string good = Entry(PixelRecord(1, "ab"));
  EXPECT_THAT(ErrorOf(good + Entry(PixelRecord(1, "abc"))),
              HasSubstr("record 2: it has 3 values, but shape (2) needs 2"));
  EXPECT_THAT(ErrorOf(good + Entry(FloatRecord(1, {1, NAN}))),
              HasSubstr("record 2: value 2 is nan"));
  EXPECT_THAT(ErrorOf(good + Entry("\xff\xff\xff")),
              HasSubstr("record 2: its 3 bytes are not a RecordProto"));
  EXPECT_THAT(ErrorOf(good + std::string(16, '\xff')),
              HasSubstr("record 2: the key's length at byte 25"));
  EXPECT_THAT(ErrorOf(good + Entry("")), HasSubstr("value's length"));
  EXPECT_THAT(ErrorOf("1,2,3\n1,2,3\n"), HasSubstr("kCSVInput"));
  EXPECT_THAT(ErrorOf(Idx<uint8_t>(8, {1, 2}, {1, 2})),
              HasSubstr("backend: \"idx\""));
  Write("a.bin", good);
  EXPECT_THAT(OpenError("path: 'a.bin' batchsize: 1"),
              HasSubstr("such as shape: 2"));
}

TEST_P(KvfileTest, AppliesAMeanFileAndAScalarDeviation) {
  Write("a.bin", Entry(PixelRecord(0, "\x05\x0a")));
  Write("mean.bin", Entry(FloatRecord(0, {1, 2})) + "ignored");
  const auto loader = Open(kConf + "mean_file: 'mean.bin' std_value: 4"s);
  EXPECT_THAT(Copy(loader->Read(0).values), ElementsAre(1, 2, 1, 2, 1, 2));
  Write("mean.bin", Entry(FloatRecord(0, {INFINITY, 2})));
  EXPECT_THAT(OpenError(kConf + "mean_file: 'mean.bin'"s),
              AllOf(HasSubstr("mean_file"), HasSubstr("value 1 is inf")));
}

class IdxTest : public LoaderFixture {
 protected:
  static constexpr const char* kConf =
      "backend: 'idx' path: 'x' label_path: 'y' batchsize: 2 ";

  IdxTest() {
    Write("x", Idx<uint8_t>(8, {2, 1, 2}, {1, 2, 3, 200}));
    Write("y", Idx<uint8_t>(8, {2}, {4, 0}));
  }

  std::string ErrorWith(std::string_view name, const std::string& content) {
    Write(name, content);
    return OpenError(kConf);
  }
};
INSTANTIATE_TEST_SUITE_P(Limits, IdxTest, MemoryLimits());

TEST_P(IdxTest, TakesTheShapeFromTheFileUnlessWritten) {
  const auto loader = Open(kConf);
  EXPECT_THAT(loader->sample_shape(), ElementsAre(1, 2));
  EXPECT_THAT(Copy(loader->Read(0).values), ElementsAre(1, 2, 3, 200));
  EXPECT_THAT(Copy(loader->Read(0).labels), ElementsAre(4, 0));
  EXPECT_THAT(Open(kConf + "shape: 2"s)->sample_shape(), ElementsAre(2));
  EXPECT_THAT(OpenError(kConf + "shape: 3"s),
              HasSubstr("2 values, but shape (3) needs 3"));
  EXPECT_FALSE(Open("backend: 'idx' path: 'x' batchsize: 1")->has_labels());
}

TEST_P(IdxTest, ReadsEveryElementTypeGzippedOrNot) {
  Write("y", Gzip(Idx<int32_t>(0x0c, {2}, {16777217, 0})));
  for (const std::string& file :
       {Idx<int8_t>(0x09, {2}, {-3, 100}), Idx<int16_t>(0x0b, {2}, {-3, 100}),
        Idx<int32_t>(0x0c, {2}, {-3, 100}), Idx<float>(0x0d, {2}, {-3, 100}),
        Idx<double>(0x0e, {2}, {-3, 100})}) {
    for (const std::string& content : {file, Gzip(file)}) {
      Write("x", content);
      const auto loader = Open(kConf);
      EXPECT_THAT(Copy(loader->Read(0).values), ElementsAre(-3, 100));
      EXPECT_THAT(Copy(loader->Read(0).labels), ElementsAre(16777217, 0));
    }
  }
}

TEST_P(IdxTest, RefusesBadLabelFiles) {
  EXPECT_THAT(OpenError("path: 'y' label_path: 'x' batchsize: 1 shape: 2"),
              HasSubstr("swap `path` and `label_path`"));
  EXPECT_THAT(ErrorWith("y", Idx<uint8_t>(8, {3}, {1, 2, 3})),
              HasSubstr("y has 3 labels, but x has 2 records"));
  EXPECT_THAT(ErrorWith("y", Idx<float>(0x0d, {2}, {1, 0.5})),
              HasSubstr("y, record 2: the label is 0.5"));
}

TEST_P(IdxTest, RefusesBadSampleFiles) {
  const std::string whole = Idx<uint8_t>(8, {2, 2}, {1, 2, 3, 4});
  const std::vector<std::pair<std::string, std::string>> cases = {
      {whole.substr(0, 15), "x, record 2: the file is cut off"},
      {Gzip(whole.substr(0, 15)), "x, record 2: the file is cut off"},
      {whole.substr(0, 6), "6 of its header's 12 bytes"},
      {whole + "more", "more data follows"},
      {Gzip(whole + "more"), "more data follows"},
      {Idx<uint8_t>(8, {0, 2}, {}), "the sizes (0, 2)"},
      {Idx<uint8_t>(8, {2, ~0U, ~0U, ~0U}, {}), "the sizes (2, 4294967295"},
      {Idx<double>(0x0e, {2}, {1, 1e300}), "record 2: value 1 is 1e+300"},
      {Entry(PixelRecord(1, "ab")), "looks like a kvfile"},
  };
  for (const auto& [content, message] : cases)
    EXPECT_THAT(ErrorWith("x", content), HasSubstr(message));
}

TEST_P(IdxTest, SeveralFilesNeedOneShapeAndALabelFileEach) {
  Write("z", Idx<uint8_t>(8, {2, 3}, {1, 2, 3, 4, 5, 6}));
  EXPECT_THAT(OpenError(kConf + "path: 'z'"s), HasSubstr("label_path"));
  EXPECT_THAT(OpenError(kConf + "path: 'z' label_path: 'y'"s),
              HasSubstr("z has records of shape (3), but x has (1, 2)"));
}

using Cifar10Test = LoaderFixture;
INSTANTIATE_TEST_SUITE_P(Limits, Cifar10Test, MemoryLimits());

std::string Image(char label, char first, char last) {
  return std::string{label, first} + std::string(3070, '\1') + last;
}

TEST_P(Cifar10Test, ReadsSeveralFilesAsOneSet) {
  Write("1.bin", Image(3, 10, 11) + Image(4, 20, 21));
  Write("2.bin", Image(9, 30, '\xff'));
  const auto loader =
      Open("backend: 'cifar10' path: '1.bin' path: '2.bin' batchsize: 3");
  EXPECT_THAT(loader->sample_shape(), ElementsAre(3, 32, 32));
  const Batch batch = loader->Read(1);
  EXPECT_THAT(Copy(batch.labels), ElementsAre(4, 9, 3));
  EXPECT_EQ(batch.values[0], 20);
  EXPECT_EQ(batch.values[3072], 30);
  EXPECT_EQ(batch.values[2 * 3072 - 1], 255);
  EXPECT_THAT(InputErrorOf([&] { loader->CheckLabels(5, "loss"); }),
              HasSubstr("2.bin, record 1: label 9"));
}

TEST_P(Cifar10Test, RefusesOtherFiles) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {Image(0, 1, 1) + "\1\2\3", "record 2: the file is cut off after 3"},
      {'\t' + std::string(3000, '\xc8'), "record 1: the file is cut off"},
      {'\1' + Image(2, 1, 1), "CIFAR-100"},
      {"\x80\x02}q\x01(U", "binary version"},
      {Gzip(std::string(257, '\0') + "ustar"), "unpack it"},
  };
  for (const auto& [content, message] : cases) {
    Write("a", content);
    EXPECT_THAT(OpenError("backend: 'cifar10' path: 'a' batchsize: 1"),
                HasSubstr(message));
  }
}

}  // namespace
}  // namespace singa
