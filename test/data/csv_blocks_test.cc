// Files of several blocks, which threads parse apart.

#include <fmt/format.h>

#include "base/random.h"
#include "data/csv/csv_reader.h"
#include "data/loader_fixture.h"

namespace singa {
namespace {

class CsvBlocksTest : public LoaderFixture {
 protected:
  static constexpr int kRows = 3000;  // At about 1 KB each, three blocks.

  // The second column is padding, with a line end and a separator in it.
  static std::string Rows(std::string_view label, std::string_view value) {
    std::string text;
    for (int i = 0; i < kRows; ++i)
      text += fmt::format("{};\"{:x>1000};\r\n\";{}\r\n", label, "", value);
    return text;
  }

  std::unique_ptr<DataSet> Read(const std::string& text, int threads) {
    Write("a.csv", text);
    options_.path = "a.csv";
    options_.threads = threads;
    return ReadCsv(options_);
  }

  std::string ErrorOf(const std::string& text) {
    options_.table.ignored_columns = {"2"};
    std::string alone = InputErrorOf([&] { Read(text, 1); });
    EXPECT_EQ(InputErrorOf([&] { Read(text, 4); }), alone);
    return alone;
  }

  static std::vector<float> ValuesOf(const DataSet& data, int64_t index) {
    std::vector<std::byte> scratch;
    const Sample sample = data.Get(index, scratch);
    std::vector<float> values(CountValues(data.summary().shape));
    DecodeValues(sample.type, sample.values, values);
    return values;
  }

  ReadOptions options_;
};
INSTANTIATE_TEST_SUITE_P(Limits, CsvBlocksTest,
                         ::testing::Values(DataLoader::kMemoryLimit));

TEST_P(CsvBlocksTest, ThreadsKeepTheOrderOfSamplesAndClasses) {
  options_.table.ignored_columns = {"2"};
  const std::string text = Rows("dog", "1") + Rows("cat", "2,5") + "dog;;3";
  for (const int threads : {1, 4}) {
    const auto data = Read(text, threads);
    ASSERT_EQ(data->summary().samples, 2 * kRows + 1);
    ASSERT_EQ(data->summary().classes.size(), 2);
    EXPECT_EQ(data->summary().classes[1].place, "a.csv, line 6001");
    std::vector<std::byte> scratch;
    for (int i = 0; i <= 2 * kRows; ++i) {
      ASSERT_EQ(data->Get(i, scratch).label, i / kRows % 2);
      ASSERT_EQ(ValuesOf(*data, i)[0],
                (std::array{1.0F, 2.5F, 3.0F}[i / kRows]));
    }
  }
}

TEST_P(CsvBlocksTest, TheFirstErrorIsThatOfOneThread) {
  const std::string good = Rows("0", "1");
  EXPECT_THAT(ErrorOf(good + "0;;x\n" + good + "0;;y\n"),
              HasSubstr("line 6001, column 3: \"x\""));
  // Neither block is wrong by itself.
  EXPECT_THAT(ErrorOf("0;;1.5\n" + good + "0;;1,5\n"),
              HasSubstr("line 6002, column 3: \"1,5\" has a \",\""));
  const std::string packed = Gzip(good + "0;;1;2\n" + Rows("0", "1"));
  EXPECT_THAT(ErrorOf(packed.substr(0, packed.size() - 100)),
              HasSubstr("line 6001: it has 4 cells"));
}

TEST_P(CsvBlocksTest, AGapInOneColumnCountsAcrossBlocks) {
  options_.has_label = false;
  const std::string blank = std::string(1000, ' ') + "\n";
  std::string text = "1\n2\n3\n4\n5\n6\n7\n8\n";
  for (int i = 0; i < kRows; ++i) text += blank;
  EXPECT_EQ(Read(text, 4)->summary().samples, 8);
  EXPECT_THAT(InputErrorOf([&] { Read(text + "9\n", 4); }),
              HasSubstr("line 9: the line is empty"));
}

TEST_P(CsvBlocksTest, RefusesWhatIsBeyondALimit) {
  EXPECT_THAT(
      InputErrorOf([&] { Read("0,1\n0,\"" + std::string(65 << 20, '1'), 2); }),
      HasSubstr("line 2: the row goes on for more than the limit"));
  std::string text;
  for (int i = 0; i <= 100'000; ++i) text += fmt::format("id{},1\n", i);
  EXPECT_THAT(
      InputErrorOf([&] { Read(text, 2); }),
      HasSubstr("line 100001, column 1: \"id100000\" is beyond the limit"));
}

// A tab before a cell sends its row through libcsv and CellValue.
TEST_P(CsvBlocksTest, TheFastPathReadsNumbersAsTheGeneralPathDoes) {
  const RandomKey key(1);
  std::string plain = "0.5,1\n";
  std::string padded = plain;
  const auto add = [&](std::string_view number) {
    plain += fmt::format("{0}, \"{0}\"\n", number);
    padded += fmt::format("\t{0},{0}\n", number);
  };
  for (const char* number :
       {"-0", "+7", "9999999", "16777217", "1.6777217", "1.00000001", "007",
        "5.", "-.5", "1e-45", "1e-60", "3.4028235e38", "1E+2"})
    add(number);
  for (int i = 0; i < 2000; ++i) {
    const double number = key.Normal(i) * std::pow(10.0, i % 60 - 30);
    add(fmt::format("{:.{}g}", number, 1 + i % 19));
    add(fmt::format("{:.{}f}", key.Normal(i) * std::pow(10.0, i % 7), i % 9));
  }
  options_.has_label = false;
  options_.separators = ",";
  options_.shape = {2};
  const auto fast = Read(plain, 1);
  const auto general = Read(padded, 1);
  ASSERT_EQ(fast->summary().samples, general->summary().samples);
  for (int64_t i = 0; i < fast->summary().samples; ++i)
    ASSERT_EQ(ValuesOf(*fast, i), ValuesOf(*general, i)) << i;
  for (const char* wrong : {"1e39", "inf", "nan", "1e", "-", "+-1", "1 2",
                            "0x1", "1.2.3", "12345678x"}) {
    EXPECT_THAT(
        InputErrorOf([&] { Read(fmt::format("0.5,1\n1,{}\n", wrong), 1); }),
        HasSubstr("line 2, column 2"));
  }
}

}  // namespace
}  // namespace singa
