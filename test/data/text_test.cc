// kCharRNN, its vocabulary, and the values that may serve as indices.

#include "data/loader/vocabulary.h"
#include "data/loader_fixture.h"

namespace singa {
namespace {

using ::testing::AllOf;
using ::testing::StartsWith;

constexpr std::string_view kLetters = "abcdefghijklmnopqrstuvwxyz";

std::string TextLayer(const std::string& conf, const std::string& rest = "") {
  return "layer { name: 'text' type: kCharRNN " + rest + " char_rnn_conf { " +
         conf + " } }\n";
}

// The letters of a text whose indices count from "a".
template <typename T>
std::string Spell(std::span<const T> indices) {
  std::string text;
  for (const T index : indices) text += kLetters.at(static_cast<size_t>(index));
  return text;
}

class TextTest : public LoaderFixture {
 protected:
  std::unique_ptr<DataLoader> OpenText(std::string_view text,
                                       const std::string& conf) {
    Write("text", text);
    return OpenLayer(TextLayer("path: 'text' " + conf));
  }

  std::string TextError(std::string_view text, const std::string& conf) {
    return InputErrorOf([&] { OpenText(text, conf); });
  }

  // The bytes of the vocabulary in a file of `contents`, or the error.
  std::string Loaded(std::string_view contents) {
    Write("vocab", contents);
    std::string bytes;
    const std::string error = InputErrorOf([&] {
      const Vocabulary vocabulary = Vocabulary::Load("vocab");
      for (int i = 0; i < vocabulary.size(); ++i) {
        bytes += vocabulary.ByteAt(i);
        EXPECT_EQ(vocabulary.IndexOf(bytes.back()), i);
      }
    });
    return bytes.empty() ? error : bytes;
  }
};

INSTANTIATE_TEST_SUITE_P(Memory, TextTest, MemoryLimits());

TEST_P(TextTest, EachRowFollowsItsOwnStream) {
  const auto loader =
      OpenText(kLetters.substr(0, 13), "batchsize: 2 unroll_len: 3");
  EXPECT_THAT(loader->sample_shape(), ElementsAre(3));
  EXPECT_EQ(loader->steps(), 3);
  EXPECT_EQ(loader->samples(), 4);
  for (const int64_t pass : {0, 4, 4'000'000}) {
    Batch batch = loader->Read(pass);
    EXPECT_EQ(Spell(batch.values), "abcghi");
    EXPECT_EQ(Spell(batch.labels), "bcdhij");
    EXPECT_FALSE(batch.continues);
    batch = loader->Read(pass + 2);
    EXPECT_EQ(Spell(batch.values), "defjkl");
    EXPECT_EQ(Spell(batch.labels), "efgklm");
    EXPECT_TRUE(batch.continues);
    EXPECT_EQ(batch.samples, 2);
  }
  EXPECT_EQ(Spell(loader->Read(3).values), "defjkl");
  EXPECT_FALSE(loader->Read(5).continues);
  EXPECT_EQ(Spell(loader->ReadPass(1).values), "defjkl");
  EXPECT_EQ(loader->ReadPass(2).samples, 0);
}

TEST_P(TextTest, APassEndsBeforeAWindowLeavesItsStreamOrTheText) {
  for (int size = 12; size <= 26; ++size) {
    const int length = size / 3;
    int windows = 0;
    for (int at = 0; at + 3 <= length && 2 * length + at + 3 < size; at += 3)
      ++windows;
    const auto loader =
        OpenText(kLetters.substr(0, size), "batchsize: 3 unroll_len: 3");
    ASSERT_EQ(loader->samples(), 3 * windows) << size;
    EXPECT_EQ(loader->ReadPass(windows - 1).labels.back(),
              2 * length + 3 * windows);
  }
}

TEST_P(TextTest, APartGivesSomeStreams) {
  const auto loader = OpenText(kLetters, "batchsize: 3 unroll_len: 2");
  const auto part = loader->Part(BatchPart::Of(3, 1, 2), 1);
  const Batch batch = part->Read(6);
  EXPECT_EQ(Spell(batch.values), "mnuv");
  EXPECT_EQ(Spell(batch.labels), "novw");
  EXPECT_TRUE(batch.continues);
  // A batch of one sample, as for a checksum.
  EXPECT_EQ(Spell(loader->Part({}, 1)->ReadPass(7).values), "mn");
}

TEST_P(TextTest, GzipAndAByteOrderMarkChangeNothing) {
  std::string text;
  while (text.size() < 600'000) text += "the quick brown fox\r\n";
  text += "\xff!";
  const std::string conf = "batchsize: 1 unroll_len: 1";
  for (const std::string& file :
       {text, Gzip(text), "\xef\xbb\xbf" + text, Gzip("\xef\xbb\xbf" + text)}) {
    const auto loader = OpenText(file, conf);
    ASSERT_EQ(loader->samples(), text.size() - 1);
    EXPECT_THAT(Copy(loader->Read(0).values), ElementsAre(15));
    const Batch last = loader->ReadPass(loader->samples() - 1);
    EXPECT_THAT(Copy(last.values), ElementsAre(19));
    EXPECT_THAT(Copy(last.labels), ElementsAre(3));
  }
}

TEST_P(TextTest, RefusesATextThatCannotBeUsed) {
  const std::string conf = "batchsize: 2 unroll_len: 3";
  EXPECT_EQ(TextError("abcdefg", conf),
            "job.conf:2: text has 7 bytes, but batchsize 2 and unroll_len 3 "
            "need at least 8; lower them, or use a longer text");
  for (const char* empty : {"", "\xef\xbb\xbf"})
    EXPECT_THAT(TextError(empty, conf), HasSubstr("text is empty; put the"));
  EXPECT_THAT(TextError({"\xff\xfeh\0e\0l\0l\0o\0", 12}, conf),
              HasSubstr("UTF-16"));
  EXPECT_THAT(TextError("PK\3\4 a document", conf), HasSubstr("archive"));
  EXPECT_THAT(TextError(Gzip(std::string(kLetters)).substr(0, 20), conf),
              HasSubstr("cut off"));
  EXPECT_THAT(TextError("abc", "batchsize: 2000000000 unroll_len: 2"),
              HasSubstr("a tensor may hold"));
  EXPECT_THAT(InputErrorOf([&] { OpenLayer(TextLayer("batchsize: 1")); }),
              HasSubstr("names no text"));
}

TEST_P(TextTest, AnIndexIsAPositionInTheVocabularyFile) {
  const std::string conf = "vocab_path: 'vocab' unroll_len: 3";
  EXPECT_THAT(TextError("abca", conf), HasSubstr("cannot open \"vocab\""));
  Write("vocab", "c\nbaz");
  const auto loader = OpenText("ab\nc", conf);
  EXPECT_THAT(Copy(loader->Read(0).values), ElementsAre(3, 2, 1));
  EXPECT_THAT(Copy(loader->Read(0).labels), ElementsAre(2, 1, 0));

  // "z" is not in the text.
  loader->CheckIndices(4, "onehot");
  loader->CheckLabels(4, "loss");
  EXPECT_EQ(InputErrorOf([&] { loader->CheckIndices(3, "onehot"); }),
            "job.conf:2: text, line 1: byte 0x61 (\"a\") has index 3 in the "
            "vocabulary vocab, but layer \"onehot\" has a vocab_size of 3; "
            "raise it to 5");
  EXPECT_THAT(InputErrorOf([&] { loader->CheckLabels(3, "loss"); }),
              HasSubstr("\"loss\" has 3 classes; give the net 5 outputs"));

  EXPECT_THAT(TextError("ab\nc\nd\ne", conf),
              StartsWith("job.conf:2: text, line 3: byte 0x64 (\"d\") is not "
                         "in the vocabulary vocab; remove it, or add it"));
  EXPECT_THAT(TextError("ab\r\nc", conf), HasSubstr("CRLF line ends to LF"));
  Write("vocab", "c\r\nba");
  EXPECT_THAT(
      InputErrorOf([&] { OpenText("ab\nc", conf)->CheckIndices(4, "onehot"); }),
      HasSubstr("remove the vocabulary's carriage return"));
}

TEST_P(TextTest, ReadsAVocabularyAsEditorsSaveIt) {
  EXPECT_EQ(Loaded("ba\n"), "ba\n");
  EXPECT_EQ(Loaded("b\na\n\n"), "b\na");
  EXPECT_EQ(Loaded("b\r\na\r\n"), "b\r\na");
  EXPECT_EQ(Loaded("b\na\r\n"), "b\na\r");
  EXPECT_EQ(Loaded("\xef\xbb\xbfxy"), "xy");
  std::string every;
  for (int code = 255; code >= 0; --code) every += static_cast<char>(code);
  EXPECT_EQ(Loaded(every), every);

  EXPECT_THAT(Loaded("abca"),
              HasSubstr("byte 0x61 (\"a\") twice, at positions 1 and 4"));
  EXPECT_THAT(Loaded("a\nb\nc\n"), AllOf(HasSubstr("(a newline) twice"),
                                         HasSubstr("nothing between them")));
  EXPECT_THAT(Loaded("\xc3\xa4\xc3\xb6"), HasSubstr("share bytes"));
  EXPECT_THAT(Loaded({"\xff\xfex\0y\0", 6}), HasSubstr("UTF-16"));
  EXPECT_THAT(Loaded(""), HasSubstr("vocab is empty"));
  EXPECT_THAT(Loaded("\xef\xbb\xbf"), HasSubstr("vocab is empty"));
}

TEST_P(TextTest, EncodesAPrompt) {
  Write("vocab", "b\na");
  const Vocabulary vocabulary = Vocabulary::Load("vocab");
  EXPECT_THAT(vocabulary.Encode("ab\n", "the prompt"), ElementsAre(2, 0, 1));
  EXPECT_THAT(
      InputErrorOf([&] { return vocabulary.Encode("a\n\t", "the prompt"); }),
      StartsWith("the prompt, line 2: byte 0x09 (a tab) is not in"));
}

TEST_P(TextTest, OtherPhasesNumberBytesAsTrainingDoes) {
  Write("train", "abcd");
  Write("test", "dbdb");
  const std::string layers =
      TextLayer("path: 'test' unroll_len: 2", "include: kTest") +
      TextLayer("path: 'train' unroll_len: 2", "exclude: kTest") +
      "layer { name: 'out' type: kCharRNNOutput }";
  EXPECT_THAT(Copy(OpenLayer(layers)->Read(0).values), ElementsAre(3, 1));
  const Job& job = JobOf(layers);
  const CharRNNProto& output = job.proto().neuralnet().layer(2).char_rnn_conf();
  EXPECT_EQ(Vocabulary::Of(job, output).ByteAt(2), 'c');

  Write("test", "dbxb");
  EXPECT_THAT(InputErrorOf([&] { OpenLayer(layers); }),
              HasSubstr("test, line 1: byte 0x78 (\"x\") is not in the "
                        "vocabulary of train"));
  EXPECT_THAT(InputErrorOf([&] { Vocabulary::Of(JobOf(""), CharRNNProto()); }),
              HasSubstr("write their file in `vocab_path`"));
}

TEST_P(TextTest, ChecksTheIndicesInOtherLoaders) {
  Write("a.csv", "0,1\n2,3\n");
  Write("b.csv", "1,1\n0,4\n");
  const auto error_of = [&](const std::string& conf, int64_t limit) {
    const auto loader = Open(
        "path: ['a.csv', 'b.csv'] shape: 2 batchsize: 1 has_label: false " +
            conf,
        "kCSVInput");
    EXPECT_EQ(loader->steps(), 0);
    EXPECT_FALSE(loader->Read(1).continues);
    return InputErrorOf([&] { loader->CheckIndices(limit, "table"); });
  };
  EXPECT_EQ(error_of("", 5), "no error");
  EXPECT_THAT(error_of("", 4),
              StartsWith("job.conf:2: b.csv, sample 2: value 2 is 4, but layer "
                         "\"table\" takes whole numbers from 0 to 3"));
  EXPECT_THAT(error_of("std_value: 2", 5),
              HasSubstr("a.csv, sample 1: value 2 is 0.5"));
  EXPECT_THAT(error_of("mean_value: 1", 5), HasSubstr("value 1 is -1"));
}

}  // namespace
}  // namespace singa
