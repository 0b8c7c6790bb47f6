#include "data/loader_fixture.h"

namespace singa {
namespace {

using namespace std::string_literals;

std::string Utf16(std::u16string_view text) {
  return {reinterpret_cast<const char*>(text.data()), 2 * text.size()};
}

class CsvTest : public LoaderFixture {
 protected:
  static constexpr const char* kConf = "path: 'a.csv' batchsize: 2 shape: 2 ";

  std::unique_ptr<DataLoader> OpenText(const std::string& text,
                                       const std::string& more = "") {
    Write("a.csv", text);
    return Open(kConf + more, "kCSVInput");
  }

  std::string ErrorOf(const std::string& text, const std::string& more = "") {
    return InputErrorOf([&] { OpenText(text, more); });
  }

  void ExpectClean(const std::string& text, const std::string& more = "") {
    SCOPED_TRACE(text);
    const auto loader = OpenText(text, more);
    EXPECT_EQ(loader->samples(), 2);
    const Batch batch = loader->Read(0);
    EXPECT_THAT(Copy(batch.values), ElementsAre(1.5, -2, 0, 400));
    EXPECT_THAT(Copy(batch.labels), ElementsAre(2, 0));
  }
};
INSTANTIATE_TEST_SUITE_P(Limits, CsvTest, MemoryLimits());

TEST_P(CsvTest, ReadsFilesAsPeopleSaveThem) {
  for (
      const std::string& text : {
          "2,1.5,-2\n0,0,400\n"s,
          "2,1.5,-2\n0,0,400"s,
          "2,1.5,-2\r\n0,0,400\r\n"s,
          "2,1.5,-2\r0,0,400\r"s,
          "\xef\xbb\xbf\"2\",\"1.5\",\" -2 \"\n\"0\",\"0\",\"400\""s,
          " 2 ,\t1.5, -2 \n0, 0 ,400\n"s,
          "\n2,1.5,-2\n\n,,\n  \n0,0,400\n\n"s,
          "2,1.5,-2,\n0,0,400,,,\n"s,
          "2.0,+1.5,-2.\n+0,1e-60,4E+2\n"s,
          "2;1.5;-2\n0;0;400\n"s,
          "2\t1.5\t-2\r\n0\t0\t400\r\n"s,
          "2;1,5;-2,0\n0;0;4,0E+02\n"s,
          "label,pixel 1,1x2\n2,1.5,-2\n0,0,400\n"s,
          "\xef\xbb\xbf\"Klasse\";\"a, b\";\"c\"\r\n2;\"1,5\";-2\r\n0;0;400\r\n"s,
          "2\t1,5\t-2\n0\t0\t400\n"s,
          "2,\"1,5\",-2\n0,0,400\n"s,
          "2|1.5|-2\n0|0|400\n"s,
          "  2  1.5 -2 \n0 0    400\n"s,
          "label \"a b\" c\n2 1.5 -2\n0 0 400\n"s,
          "sep=;\r\nlabel;a;b\r\n2;1,5;-2\r\n0;0;400\r\n"s,
          "Sales 2024\n\nlabel,a,b\n2,1.5,-2\n0,0,400\n"s,
          "Sales;;\nYear;2024;\n;;\nlabel;a;b\n;;\n2;1,5;-2\n0;0;400\n"s,
          "# Made on Monday\n# by hand\n2,1.5,-2\n0,0,400\n"s,
          "label,\"two\nlines\",b\n2,1.5,-2\n0,0,400\n"s,
          "a,b,Label\n1.5,-2,2\n0,400,0\n"s,
          "label,0,1\n2,1.5,-2\n0,0,400\n"s,
          ",label,a,b\n0,2,1.5,-2\n1,0,0,400\n"s,
          ",,label,a,b\n,,2,1.5,-2\n,,0,0,400\n"s,
          "label,a,b,notes\n2,1.5,-2\n0,0,400\n"s,
          "label,Gr\xf6\xdf,b\n2,1.5,-2\n0,0,400\n"s,
          Utf16(u"\ufefflabel\t\u00e9\tb\r\n2\t1,5\t-2\r\n0\t0\t400\r\n"),
          Gzip("label\ta\tb\n2\t1.5\t-2\n0\t0\t400\n"),
          Gzip("2,1.5,-2\n0,0,400\n"),
          Gzip("2,1.5,-2\n0,") + Gzip("0,400\n"),
      }) {
    ExpectClean(text);
  }
}

TEST_P(CsvTest, SeparatorIsASetOfCharacters) {
  ExpectClean("2;1.5;-2\n0;0;400\n", "separator: ';'");
  ExpectClean("2\t1.5\t-2\n0\t0\t400\n", "separator: '\\t'");
  ExpectClean("2:1.5,-2\n0,0:400:\n", "separator: ',:'");
  ExpectClean("  2  1.5 -2 \n0 0    400\n", "separator: ' '");
  ExpectClean("2, 1.5 -2\n0 , 0,400\n", "separator: ' ,'");
  EXPECT_THAT(ErrorOf("2, ,1.5\n", "separator: ' ,'"),
              HasSubstr("column 2: the cell is empty"));
  EXPECT_THAT(ErrorOf("2.1.5\n", "separator: '.'"),
              HasSubstr("cannot divide numbers"));
}

TEST_P(CsvTest, GuessesNoSeparatorAgainstTheJobOrInOneColumn) {
  EXPECT_THAT(ErrorOf("1;2;3\n1,2,3\n", "separator: ','"),
              HasSubstr("line 1: it has a label and 0 values"));
  Write("y.csv", "1,5\n2,5\n");
  EXPECT_THAT(OpenError("path: 'y.csv' batchsize: 1 shape: 1 has_label: false",
                        "kCSVInput"),
              HasSubstr("it has 2 values"));
}

TEST_P(CsvTest, RefusesWithPlaceValueAndRemedy) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"1,2,3\n1,2,abc\n",
       "job.conf:2: a.csv, line 2, column 3: \"abc\" is not a number"},
      {"1,2,3\r\n\r\n1,x,3\r\n", "line 3, column 2: \"x\""},
      {"1,2,3\r\r1,2x,3\r", "line 3, column 2: \"2x\""},
      {"1,2,3\r1,2,3\n\n1,+-2,3", "line 4, column 2: \"+-2\""},
      {"kind,1,1\n1,2,3\n", "line 1, column 1: \"kind\" is not a number"},
      {"label,a,b\nunit,cm,cm\n1,2,3\n", "a second header"},
      {"label,a,b\n1,2,3\nlabel,a,b\n", "repeats the header"},
      {"1,2,3\nlabel,a,b\n", "line 2, column 1: \"label\""},
      {"label,a,b\n", "only a header"},
      {",a,b\n1,2,3\n", "a label and 1 value"},
      {"1,,3\n", "line 1, column 2: the cell is empty"},
      {"1,2,3\n1,2,\n", "line 2, column 3: the cell is empty"},
      {"1,2,3\n1,nan,3\n", "\"nan\" is not a finite"},
      {"1,-inf,3\n", "\"-inf\" is not a finite"},
      {"1,1e39,3\n", "\"1e39\" is not a finite"},
      {"1.5,2,3\n", "\"1.5\" is not a label"},
      {"3000000000,2,3\n", "\"3000000000\" is not a label"},
      {"1;2;3;4\n", "a label and 3 values"},
      {"1:2:3\n", "check that `separator`"},
      {"1\t2,500\t3\n", "column 2: \"2,500\" has a \",\" that could mark"},
      {"1,\"2,500\",3\n", "write decimal_mark: \",\""},
      {"1;2;3\n1,2,3\n1;2;3\n", "line 2: it has 1 cell, but the table has 3"},
      {"1;2;3\n1;2;x\n", "line 2, column 3: \"x\""},
      {"1;2,5;3\n1;1.234;3\n", "line 2, column 2: \"1.234\" has a \".\""},
      {"1;2;3\n1;1.234,5;3\n",
       "thousands separator, write decimal_mark: \",\""},
      {"1,2.5,3\n1,\"2,5\",3\n", "\"2,5\" has a \",\""},
      {"1,2,5,3,5\n", "a label and 4 values, but shape (2) needs 2"},
      {"1,2\n", "has_label: false"},
      {"1,2,3\n1,2", "the file may be cut off"},
      {"1,2,3\n1,\"2,3\n1,2,3\n", "line 2, column 2: a quote"},
      {std::string(1'000'001, ',') + "1", "the limit of 1000000 cells"},
      {"\xff\xfe\x31\0,\0\x31"s, "its UTF-16 text is damaged or cut off"},
      {"1\0,\0\x32\0"s, "UTF-16LE"},
      {"PK\3\4sheet", "save it as CSV"},
      {"", "a.csv is empty"},
      {"\n\n", "only empty lines"},
      {Gzip("1,2,3\n1,2,3\n").substr(0, 15), "gzip data is cut off"},
      {Gzip("1,2,3\n") + "junk", "gzip data is damaged"},
  };
  for (const auto& [text, message] : cases)
    EXPECT_THAT(ErrorOf(text), HasSubstr(message));
}

TEST_P(CsvTest, TheJobResolvesAmbiguities) {
  ExpectClean("2\t1,500\t-2\n0\t0\t400\n", "decimal_mark: ','");
  ExpectClean("Sales,2024\n7,8,9\n2,1.5,-2\n0,0,400\n", "has_header: true");
  EXPECT_THAT(ErrorOf("2;1,5;-2\n", "decimal_mark: '.'"),
              HasSubstr("`decimal_mark` is \".\""));
  EXPECT_THAT(ErrorOf("label,a,b\n2,1,1\n", "has_header: false"),
              HasSubstr("line 1, column 2: \"a\" is not a number"));
  Write("a.csv", "0,1,2,3\n1,5,5,5\n");
  const std::string conf = "path: 'a.csv' batchsize: 1 ";
  EXPECT_THAT(OpenError(conf, "kCSVInput"), HasSubstr("has_header: true"));
  EXPECT_EQ(Open(conf + "has_header: true", "kCSVInput")->samples(), 1);
  EXPECT_EQ(Open(conf + "shape: 3", "kCSVInput")->samples(), 2);
}

TEST_P(CsvTest, WithAShapeAMissingValueIsOnlyWhatTheJobSays) {
  const std::string text = "1,,2\n,,\n0,3,\n1,NA,\"\"\n1,,\n";
  const auto loader = OpenText(text, "missing_value: -7");
  EXPECT_THAT(Copy(loader->Read(0).values), ElementsAre(-7, 2, 3, -7));
  EXPECT_THAT(Copy(loader->Read(2).values), ElementsAre(-7, -7, -7, -7));
  EXPECT_EQ(loader->samples(), 4);
  EXPECT_THAT(ErrorOf(text), HasSubstr("write `missing_value`"));
  EXPECT_EQ(OpenText("1,1,1\n,1,1\n", "missing_value: 0")->samples(), 1);
  EXPECT_THAT(ErrorOf("1,1,1\n1,1\n", "missing_value: 0"),
              HasSubstr("line 2: it has 2 cells"));
}

TEST_P(CsvTest, ReadsLinesWithoutLabels) {
  const auto loader = OpenText("1,2\n3,4\n", "has_label: false");
  EXPECT_FALSE(loader->has_labels());
  EXPECT_THAT(Copy(loader->Read(0).values), ElementsAre(1, 2, 3, 4));
  EXPECT_TRUE(loader->Read(0).labels.empty());
  EXPECT_THAT(InputErrorOf([&] { loader->CheckLabels(2, "loss"); }),
              HasSubstr("\"loss\" needs labels"));
}

TEST_P(CsvTest, RefusesAGapInASingleColumn) {
  Write("y.csv", "1\n\n3\n");
  EXPECT_THAT(OpenError("path: 'y.csv' batchsize: 1 shape: 1 has_label: false",
                        "kCSVInput"),
              HasSubstr("y.csv, line 2: the line is empty"));
}

TEST_P(CsvTest, NamesTheLineOfALabelOutOfRange) {
  const auto loader = OpenText("0,1,1\n\n7,1,1\n7,1,1\n");
  loader->CheckLabels(8, "loss");
  EXPECT_THAT(InputErrorOf([&] { loader->CheckLabels(7, "loss"); }),
              HasSubstr("a.csv, line 3: label 7 is out of range"));
  EXPECT_THAT(
      InputErrorOf([&] { OpenText("1,1,1\n-1,1,1\n")->CheckLabels(7, "l"); }),
      HasSubstr("line 2: label -1"));
}

TEST_P(CsvTest, StatisticsComeFromTheFirstLineOfTheirFiles) {
  Write("mean.csv", "1,2\nignored\n");
  Write("std.csv", "2,4");
  const auto loader = OpenText(
      "0,3,10\n0,1,0\n",
      "mean_file: 'mean.csv' std_file: 'std.csv' mean_value: 9 std_value: 9");
  EXPECT_THAT(Copy(loader->Read(0).values), ElementsAre(1, 2, 0, -0.5));
  Write("std.csv", "2,0");
  EXPECT_THAT(ErrorOf("0,1,1\n", "std_file: 'std.csv'"),
              HasSubstr("value 2 of the std_file std.csv is 0"));
  Write("mean.csv", "1,2,3\n");
  EXPECT_THAT(ErrorOf("0,1,1\n", "mean_file: 'mean.csv'"),
              HasSubstr("mean.csv, line 1: it has 3 values"));
}

TEST_P(CsvTest, ReadsLinesKeptInAKvfile) {
  ExpectClean(Entry("2,1.5,-2") + Entry("0,0,400"), "backend: 'kvfile'");
  EXPECT_THAT(ErrorOf(Entry("2,1.5,-2")), HasSubstr("looks like a kvfile"));
}

TEST_P(CsvTest, ReadsAFileOfManyChunks) {
  constexpr int kLines = 60000;
  std::string text;
  for (int i = 0; i < kLines; ++i)
    text += "1," + std::to_string(i) + ".5,-" + std::to_string(i) + "\r\n";
  const auto loader = OpenText(Gzip(text));
  ASSERT_EQ(loader->samples(), kLines);
  for (int i = 0; i < kLines; i += 997)
    ASSERT_THAT(Copy(loader->Read(i).values),
                ElementsAre(i + 0.5, -i, i + 1.5, -i - 1));
  EXPECT_THAT(ErrorOf(text + "1,?,1"), HasSubstr("line 60001, column 2"));
}

}  // namespace
}  // namespace singa
