// The types and roles of a table's columns, and how they become values.

#include <fmt/format.h>

#include <cmath>
#include <functional>
#include <set>

#include "data/loader/input_data.h"
#include "data/table/date_text.h"
#include "data/table_fixture.h"

namespace singa {
namespace {

using ::testing::AllOf;
using ::testing::Each;
using ::testing::FloatNear;
using ::testing::IsEmpty;
using ::testing::Pointwise;
using ::testing::SizeIs;
using enum ColumnType;

class SchemaTest : public TableFixture {
 protected:
  // A table with `header`, and then the label "y", which alternates.
  static std::string Table(const std::string& header, int rows,
                           const std::function<std::string(int)>& row) {
    std::string text = header + ",y\n";
    for (int i = 0; i < rows; ++i)
      text += fmt::format("{},{}\n", row(i), i % 2);
    return text;
  }
  // A table whose column "x" goes round `cells`, beside a column of numbers.
  static std::string Column(const std::vector<std::string>& cells,
                            int rows = 0) {
    return Table("x,other", rows > 0 ? rows : static_cast<int>(cells.size()),
                 [&](int i) {
                   return fmt::format("{},{}", cells[i % cells.size()], i % 3);
                 });
  }

  std::unique_ptr<DataLoader> Train(const std::string& text,
                                    const std::string& conf = "") {
    return OpenTable(text, "label_column: 'y' " + conf);
  }
  TableSchema SchemaOf(const std::string& text, const std::string& conf = "") {
    return Train(text, conf)->metadata()->columns;
  }
  std::string Fault(const std::string& text, const std::string& conf = "") {
    return InputErrorOf([&] { Train(text, conf); });
  }
  std::unique_ptr<DataLoader> Predict(const DataLoader& model,
                                      const std::string& text) {
    return OpenTable(text, "",
                     {.metadata = model.metadata(), .path = "new.csv"});
  }
};
INSTANTIATE_TEST_SUITE_P(Limits, SchemaTest, MemoryLimits());

TEST_P(SchemaTest, InfersEachType) {
  const std::vector<std::pair<std::vector<std::string>, ColumnType>> cases = {
      {{"1.5", "", "NA", "-2"}, kNumber},
      {{"$5", "6 €", "12%"}, kNumber},
      {{"red", "blue", ""}, kCategory},
      {{"2", "3", "4", "more"}, kCategory},
      {{"36 months", "60 months"}, kCategory},
      {{"t", "f"}, kCategory},
      {{"yes", "no", "maybe"}, kCategory},
      {{"Yes", "no", "?"}, kBoolean},
      {{"TRUE", "false"}, kBoolean},
      {{"2024-01-25", "2024-02-01T10:00:00Z", ""}, kDate},
      {{"25/01/2024", "01/02/2024"}, kDate},
  };
  for (const auto& [cells, type] : cases)
    EXPECT_EQ(SchemaOf(Column(cells, 24)).encodings.at(0).type, type)
        << cells[0];
}

TEST_P(SchemaTest, APostcodeIsACategory) {
  const TableSchema schema = SchemaOf("Zip Code,y\n02134,0\n02134,1\n");
  EXPECT_THAT(schema.encodings[0].categories, ElementsAre("02134"));
}

TEST_P(SchemaTest, EncodesCategoriesBooleansAndGaps) {
  const auto loader = Train(
      "size,colour,member,y\n"
      "1,red,yes,0\n"
      ",red,No,1\n"
      "3,blue,,0\n"
      "8,NA,YES,1\n",
      "standardize: false");
  // The size and its flag; missing, red and other; the answer and its flag.
  EXPECT_THAT(AllValues(*loader), ElementsAre(1, 0, 0, 1, 0, 1, 0,  //
                                              3, 1, 0, 1, 0, 0, 0,  //
                                              3, 0, 0, 0, 1, 1, 1,  //
                                              8, 0, 1, 0, 0, 1, 0));
  const auto other =
      Predict(*loader, "member,colour,size\n0,green,n/a\nperhaps, red ,2\n");
  EXPECT_THAT(AllValues(*other), ElementsAre(3, 1, 0, 0, 1, 0, 0,  //
                                             2, 0, 0, 1, 0, 1, 1));
  EXPECT_THAT(
      other->notes()->warnings,
      ElementsAre(HasSubstr("\"perhaps\" is neither"), HasSubstr("\"green\"")));
}

TEST_P(SchemaTest, FillsAGapThatTrainingNeverHad) {
  const auto loader = Train("a,b,y\n1,10,0\n2,20,1\n9,90,0\n");
  EXPECT_THAT(AllValues(*Predict(*loader, "a,b\n,5\n,\n7,?\n")),
              ElementsAre(2, 5, 2, 20, 7, 20));
}

TEST_P(SchemaTest, RampsRunFromOneQuantileToTheNext) {
  const auto loader = Train("x,y\n0,0\n1,0\n2,1\n6,0\n10,1\n",
                            "number_bins: 2 standardize: false");
  EXPECT_THAT(AllValues(*Predict(*loader, "x\n-1\n1\n4\n99\n")),
              ElementsAre(-1, 0, 0, 1, 0.5, 0, 4, 1, 0.25, 99, 1, 1));
}

TEST_P(SchemaTest, ManyCategoriesBecomeACodeAfterTheOtherValues) {
  const std::string text = Table(
      "town,x", 400, [](int i) { return fmt::format("t{:03},7", i % 100); });
  const auto loader = Train(text, "standardize: false");
  EXPECT_EQ(loader->metadata()->columns.encodings[0].embedding, 16);
  EXPECT_THAT(AllValues(*Predict(*loader, "town,x\nt042,1\nnew,2\n")),
              ElementsAre(1, 42, 2, 100));
  EXPECT_THAT(
      Train(text, "column { name: 'town' embedding: 0 }")->sample_shape(),
      ElementsAre(102));
}

TEST_P(SchemaTest, LargeNumbersKeepTheirDifferences) {
  const std::string text = "time,y\n1700000001,0\n1700000003,1\n";
  EXPECT_THAT(AllValues(*Train(text, "standardize: true")), ElementsAre(-1, 1));
  EXPECT_THAT(AllValues(*Train(text, "standardize: true shape: 1")),
              ElementsAre(-1, 1));
  EXPECT_THAT(AllValues(*Train(text)), Each(1.7e9F));
}

TEST_P(SchemaTest, ADateHasItsPlaceInTheWeekAndTheYear) {
  const auto loader = Train("day,y\n2023-01-05,0\n2025-01-02,1\n");
  const std::vector<float> values = AllValues(*loader);
  ASSERT_THAT(values, SizeIs(10));
  // Both are Thursdays, as 1970 began with one, and early in January.
  EXPECT_THAT(values,
              Pointwise(FloatNear(0.08), {-1, 0, 1, 0, 1, 1, 0, 1, 0, 1}));
}

TEST_P(SchemaTest, TheOrderOfDayAndMonthIsShownOrWritten) {
  const std::vector<float> wanted =
      AllValues(*Train(Column({"2024-02-01", "2024-03-04", "2024-01-25"})));
  EXPECT_EQ(AllValues(*Train(Column({"01/02/2024", "4/3/24", "25/01/2024"}))),
            wanted);
  EXPECT_EQ(AllValues(*Train(Column({"02/01/2024", "3/4/24", "01/25/2024"}))),
            wanted);
  const std::string open = Column({"01/02/2024", "04/03/2024"});
  EXPECT_THAT(Fault(open), HasSubstr("column { name: \"x\" day_first: true }"));
  const auto model = Train(open, "column { name: 'x' day_first: true }");
  EXPECT_EQ(AllValues(*Predict(*model, open)),
            AllValues(*Predict(*model, Column({"2024-02-01", "2024-03-04"}))));
  EXPECT_THAT(InputErrorOf([&] { Predict(*model, Column({"01/25/2024"})); }),
              HasSubstr("does not have the day first"));
  EXPECT_THAT(Fault(Column({"25/01/2024", "01/25/2024"})), HasSubstr("line 3"));
}

TEST(DateTest, ReadsEachSpellingOfOneMoment) {
  constexpr double kMidnight = 1706140800;
  for (const char* text :
       {"2024-01-25", "2024/1/25", "25.01.2024", "25.01.24", "1/25/24",
        "25-Jan-24", "25 January 2024", "Jan 25, 2024",
        "2024-01-25T01:30+01:30", "2024-01-24 19:00:00-0500",
        "1/25/2024 12:00 AM", "2024-01-25 00:00:00.000 UTC"})
    EXPECT_EQ(DateOf(text, false).value().value, kMidnight) << text;
  EXPECT_EQ(DateOf("1:30:15.5 PM", false).value().value, 48615.5);
  EXPECT_EQ(DateOf("1970-02", false).value().value, 31 * 86400);
  EXPECT_EQ(DateOf("1969-12-31", false).value().value, -86400);
  for (const char* text :
       {"2023-02-29", "2024-13-01", "1.2.10", "10-11-12", "1 2 2024", "2024-1",
        "25:00", "2024-01-25x", "12345-01-01", "1.234.567", "May June 2024"})
    EXPECT_FALSE(DateOf(text, false)) << text;
}

TEST_P(SchemaTest, IdsAndCountersAreNoFeaturesButAreCopied) {
  const std::string text =
      Table(",customerID,No,name,year,region_id,blank,x", 60, [](int i) {
        return fmt::format(
            "{},{:05},{},N {}x,{},{},,{}", 3 * i, i * i, 1000 + i * 7 % 60,
            "abcdefghijklmnopqrstuvwxyz"[i % 26] + std::string(i / 26 + 1, 'e'),
            1960 + i, i % 3, i % 7);
      });
  const auto loader = Train(text);
  const TableSchema& schema = loader->metadata()->columns;
  EXPECT_THAT(schema.NamesOf(schema.features),
              ElementsAre("year", "region_id", "x"));
  EXPECT_EQ(schema.encodings[1].type, kCategory);
  const auto other = Predict(
      *loader, "x,order_id,year,region_id,customerID\n1,\"a,b\",2,1,007\n");
  EXPECT_THAT(other->notes()->id_columns,
              ElementsAre("order_id", "customerID"));
  EXPECT_THAT(other->notes()->ids, ElementsAre("a,b", "007"));
  EXPECT_THAT(
      SchemaOf(
          text,
          "column { name: 'No' role: kFeature } column { name: 'x' role: kId }")
          .features,
      ElementsAre(2, 4, 5));
  EXPECT_THAT(Fault("id,y\na,0\nb,1\n"), HasSubstr("no column to learn from"));
}

TEST_P(SchemaTest, AnIdGoesByItsNameAndItsCells) {
  const TableSchema schema = SchemaOf(Table(
      "x,pipe_id,order_id,store_id,patient_id,candidate", 2000, [](int i) {
        return fmt::format("0.5,{},{},{},{},{}", i == 1 ? 1.5 : i,
                           i == 0 ? "" : fmt::format("1234567{:04}.0", i * 3),
                           i % 100, i % 10, i);
      }));
  EXPECT_THAT(schema.NamesOf(schema.features),
              ElementsAre("x", "pipe_id", "store_id"));
  EXPECT_EQ(schema.encodings[1].type, kNumber);
  EXPECT_EQ(schema.encodings[2].embedding, 16);
}

TEST_P(SchemaTest, ReadingSamplesTakesNoMoreMemoryAsItGoesOn) {
  Write("a.csv", "id,c,y\na,red,0\nb,red,1\n");
  const Job& job = JobOf(
      "layer { name: 'data' type: kCSVInput store_conf { path: 'a.csv' "
      "batchsize: 1 label_column: 'y' } }");
  const LayerProto& layer = job.proto().neuralnet().layer(0);
  const InputData input = InputData::Open(job, layer, Store(job, layer),
                                          {.memory_limit = GetParam()});
  std::vector<std::byte> scratch;
  input.data->Get(0, scratch);
  const size_t size = scratch.size();
  input.data->Get(1, scratch);
  EXPECT_EQ(scratch.size(), size);
}

TEST_P(SchemaTest, RefusesCategoriesThatNoCheckpointHolds) {
  // Each of these bytes takes six in JSON.
  const std::string text = Column({std::string(7 << 20, '\1')}, 2);
  EXPECT_THAT(Fault(text), HasSubstr("leave out columns such as \"x\""));
}

TEST_P(SchemaTest, OnlyRowNamesMayLackAName) {
  EXPECT_THAT(SchemaOf("x,y\n\"Ann\",5,0\n\"Bo\",6,1\n").features,
              ElementsAre(1));
  for (const char* text : {"name,x,y,\nAnn,5,0,\nBo,6,1,late\n",
                           "c,x,y\nred,12,50,0\nblue,13,50,1\n"})
    EXPECT_THAT(Fault(text), HasSubstr("the header names 3 of the 4 cells"));
  EXPECT_EQ(Train(",x,y\n0,6.5,0\n1,7.5,1\n", "has_header: true")->samples(),
            2);
}

TEST_P(SchemaTest, EachRowOfTheInputForPredictionIsASample) {
  const auto model = Train("c,a,b,y\nred,1,2,0\nred,3,4,1\n");
  for (const char* text :
       {"c,a,b\nred,1,1\n,,\n", "pink,,\nred,2,3\n", "pink,?,?\nred,2,3\n"})
    EXPECT_EQ(Predict(*model, text)->samples(), 2) << text;
  const auto years = Train("id,2019,2020,y\n1,2,3,0\n2,4,5,1\n");
  EXPECT_THAT(AllValues(*Predict(*years, "id,2020,2019\n1,9,1\n")),
              ElementsAre(1, 9));
  EXPECT_EQ(
      Predict(*Train("city,y\nOslo,0\nOslo,1\n"), "city\nNew York\nSan Jose\n")
          ->samples(),
      2);
  const auto twins = Train("x,x,c,y\n1,2,3,0\n");
  EXPECT_THAT(AllValues(*Predict(*twins, "x,x,c\n1,2,9\n")),
              ElementsAre(1, 2, 9));
  EXPECT_THAT(InputErrorOf([&] { Predict(*twins, "c,x,x\n9,1,2\n"); }),
              HasSubstr("several columns are called"));
}

TEST_P(SchemaTest, AStartFromAModelTakesItsSchema) {
  const auto model = Train(Table("n,day,x", 30, [](int i) {
    return fmt::format("{0},{1}/02/2024,{1}", i, 1 + i % 28);
  }));
  const auto tuned = OpenTable(
      "n,day,x,y\n7,03/02/2024,,0\n70,04/02/2024,,1\n", "label_column: 'y'",
      {.metadata = model->metadata(), .metadata_may_change = true});
  EXPECT_EQ(tuned->metadata()->columns, model->metadata()->columns);
  const auto renamed =
      OpenTable("z,y\n1,0\n", "label_column: 'y'",
                {.metadata = model->metadata(), .metadata_may_change = true});
  EXPECT_THAT(renamed->notes()->warnings,
              ElementsAre(HasSubstr("but this table has \"z\"")));
}

TEST_P(SchemaTest, OneMessageListsEveryColumnInDoubt) {
  const std::string text = Table("dose,weight,sum,day,fine", 30, [](int i) {
    return fmt::format("{},{} kg,\"1,2{:02}.5\",01/0{}/2024,1",
                       i == 7 ? "trace" : std::to_string(i * i), i, i,
                       1 + i % 9);
  });
  EXPECT_THAT(Fault(text),
              AllOf(HasSubstr("4 columns need a decision"),
                    HasSubstr("line 9, column 1 (\"dose\"): \"trace\""),
                    HasSubstr("\"0 kg\""), HasSubstr("decimal_mark: \".\""),
                    HasSubstr("day_first")));
  const TableSchema schema =
      SchemaOf(text,
               "column { name: 'dose' missing: 'trace' } column { name: "
               "'weight' role: kIgnored } "
               "decimal_mark: '.' column { name: '4' day_first: false }");
  ASSERT_THAT(schema.features, ElementsAre(0, 2, 3, 4));
  EXPECT_TRUE(schema.encodings[0].flagged);
  EXPECT_EQ(schema.encodings[1].center, 1215);
}

TEST_P(SchemaTest, AThousandsMarkIsNeverGuessed) {
  for (const char* text : {"x;y\n850;0\n1.250;1\n", "x\ty\n850\t0\n1.250\t1\n",
                           "x,y\n850,0\n\"1,250\",1\n"}) {
    EXPECT_THAT(Fault(text), HasSubstr("decimals or thousands"));
    const std::string conf =
        fmt::format("decimal_mark: '{}'", text[1] == ',' ? '.' : ',');
    EXPECT_THAT(AllValues(*Train(text, conf)), ElementsAre(850, 1250));
  }
  EXPECT_THAT(
      AllValues(*Train("x;y\n1.234.567,5;0\n2 000;1\n", "decimal_mark: ','")),
      ElementsAre(1234567.5, 2000));
  EXPECT_THAT(Fault("x;y\n1.23;0\n", "decimal_mark: ','"),
              HasSubstr("`decimal_mark` is \",\""));
}

TEST_P(SchemaTest, TellsAHeaderOfWordsFromASample) {
  const std::string rows = "red,big,a\nblue,big,b\nred,small,a\nblue,small,b\n";
  const std::string conf = "label_column: '3'";
  EXPECT_EQ(OpenTable("colour,size,kind\n" + rows, conf)->samples(), 4);
  const auto bare = OpenTable(rows, conf);
  EXPECT_EQ(bare->samples(), 4);
  EXPECT_EQ(Predict(*bare, "red,small\n")->samples(), 1);
  EXPECT_THAT(ErrorOf("green,tall,a\n" + rows, conf),
              HasSubstr("has_header: true"));
  EXPECT_THAT(
      ErrorOf("colour,size,kind\n" + rows + "colour,size,kind\n" + rows, conf),
      HasSubstr("line 6: the line repeats the header"));
  std::string spectra = "species,400,410\n";
  for (int i = 0; i < 8; ++i) spectra += fmt::format("elm,0.{0},{0}\n", i);
  EXPECT_THAT(ErrorOf(spectra, ""), HasSubstr("has_header: true"));
  std::string counts = "kind,2,1\n";
  for (int i = 0; i < 20; ++i)
    counts += fmt::format("{},{},{}\n", "ab"[i % 2], i % 3, i % 4);
  EXPECT_THAT(ErrorOf(counts, ""), HasSubstr("has_header: true"));
}

TEST_P(SchemaTest, AsksForALabelThatIsInDoubt) {
  for (const char* text :
       {"id,a,outcome\n1,2,0\n", "age,colour,kind\n1,red,a\n2,red,b\n"})
    EXPECT_THAT(ErrorOf(text, ""), HasSubstr("label_column"));
  EXPECT_EQ(OpenTable("y,user_id,a\n0,5,1\n1,9,2\n", "")->samples(), 2);
}

TEST_P(SchemaTest, LabelsAreEvenedOutOrLeftOut) {
  const auto classes = [&](const std::string& labels,
                           const std::string& conf = "") {
    std::string text = "x,y\n";
    for (size_t at = 0; at < labels.size(); at = labels.find('|', at) + 1)
      text += "1," + labels.substr(at, labels.find('|', at) - at) + "\n";
    return Train(text, conf)->metadata()->class_names;
  };
  EXPECT_THAT(
      classes(
          "fre\u0302ne|fr\u00eane|red\u00a0 elm|red elm\u200b|red elm|redelm|"),
      ElementsAre("fr\u00eane", "red elm"));
  EXPECT_THAT(InputErrorOf([&] { classes("\u00c9lan|\u00e9lan|"); }),
              HasSubstr("differ only in case"));
  EXPECT_THAT(classes("A|a|", "class_name: ['a', 'A']"), ElementsAre("a", "A"));
  EXPECT_THAT(classes("a||NA|-|#DIV/0!|b|"), ElementsAre("a", "b"));
  EXPECT_THAT(classes("5|5.0|\"5,000\"|", "label_type: kClassName"),
              ElementsAre("5", "5,000"));
  EXPECT_THAT(classes("-|+|"), ElementsAre("+", "-"));
  EXPECT_THAT(InputErrorOf([&] { classes("a|None|"); }),
              HasSubstr("may be a class"));
  EXPECT_THAT(classes("a|None|", "label_type: kClassName"),
              ElementsAre("None", "a"));
  EXPECT_THAT(classes("a|None|", "column { name: 'y' missing: 'None' }"),
              ElementsAre("a"));

  const std::string text = "x,y\n1,0\nTotal,\n3,1\n4,?\n";
  const auto loader = Train(text);
  EXPECT_THAT(AllValues(*loader), ElementsAre(1, 3));
  EXPECT_THAT(
      loader->notes()->warnings,
      ElementsAre(HasSubstr(
          "2 rows are left out for a missing label, the first on line 3")));
  EXPECT_THAT(Fault("x,y\n1,\n"), HasSubstr("fill in the labels"));
}

TEST_P(SchemaTest, SeveralAnswersAreTargets) {
  const auto loader =
      OpenTable("x,a,b\n1,yes,0\n2,No,1\n", "label_column: ['a', 'b']");
  EXPECT_THAT(Copy(loader->Read(0).targets), ElementsAre(1, 0, 0, 1));
}

TEST_P(SchemaTest, TextIsUtf8UnlessTheJobNamesItsEncoding) {
  for (const char* text :
       {"temp \xb0,y\n1,0\n", "x,y\nK\xf6ln,0\nK\xf6ln,1\n"}) {
    EXPECT_THAT(Fault(text),
                AllOf(HasSubstr("not UTF-8"), HasSubstr("encoding:")));
  }
  const TableSchema schema =
      SchemaOf("\xb0,y\nK\xf6ln,0\nK\xf6ln,1\n", "encoding: 'windows-1252'");
  EXPECT_EQ(schema.names[0], "°");
  EXPECT_THAT(schema.encodings[0].categories, ElementsAre("Köln"));
  EXPECT_THAT(Fault("x,y\n1,0\n", "encoding: 'klingon'"),
              HasSubstr("iconv -l"));
}

TEST_P(SchemaTest, ALateRowMayChangeHowAColumnIsRead) {
  constexpr int kRows = 12'000;  // More than a block.
  const auto loader = Train(Table("doors,day,pad", kRows, [](int i) {
    const bool is_late = i >= kRows - 200;
    return fmt::format("{},{}/02/2024,{:>100}", is_late ? "more" : "04",
                       is_late ? 25 : 1, "");
  }));
  const std::vector<ColumnEncoding>& encodings =
      loader->metadata()->columns.encodings;
  EXPECT_THAT(encodings[0].categories, ElementsAre("04", "more"));
  EXPECT_EQ(encodings[1].fill, DateOf("2024-02-01", false).value().value);
}

TEST_P(SchemaTest, SeveralFilesPoolTheirCategories) {
  Write("b.csv", "y,x,c\n0,,red\n1,2,blue\n0,2,blue\n");
  const TableSchema schema =
      SchemaOf("c,x,y\nred,1,0\ngreen,1,1\n", "path: 'b.csv'");
  EXPECT_THAT(schema.encodings[0].categories, ElementsAre("blue", "red"));
  EXPECT_TRUE(schema.encodings[1].flagged);
  Write("b.csv", "x,y\n1,-\n");
  EXPECT_EQ(Train("x,y\n1,+\n2,-\n", "path: 'b.csv'")->samples(), 3);
}

TEST_P(SchemaTest, AModelKeepsItsEncodings) {
  const std::string text = Table("id,c,x", 40, [](int i) {
    return fmt::format("u{},{},{}", i, "abc"[i % 3],
                       i % 5 == 0 ? "" : std::to_string(i));
  });
  const std::string conf =
      "label_column: 'y' validation_share: 0.25 number_bins: 4 ";
  const auto first = OpenTable(text, conf);
  const DatasetMetadata stored{{"data", *first->metadata()}};
  EXPECT_EQ(DecodeDatasetMetadata(EncodeDatasetMetadata(stored)), stored);
  const auto resumed = OpenTable(text, conf, {.metadata = first->metadata()});
  EXPECT_EQ(*resumed->metadata(), *first->metadata());
  EXPECT_EQ(AllValues(*resumed->HeldOut()), AllValues(*first->HeldOut()));
  const auto tuned =
      OpenTable("x,y,c\n1,0,z\n2,1,a\n", "label_column: 'y'",
                {.metadata = first->metadata(), .metadata_may_change = true});
  EXPECT_EQ(tuned->metadata()->columns.encodings,
            first->metadata()->columns.encodings);
  EXPECT_EQ(AllValues(*tuned), AllValues(*Predict(*first, "c,x\nz,1\na,2\n")));
  EXPECT_THAT(ErrorOf(text, conf + "column { name: 'c' type: kNumber }",
                      {.metadata = first->metadata()}),
              HasSubstr("type kCategory"));
}

TEST_P(SchemaTest, WarnsOfManyUnknownCategories) {
  const auto model = Train(Column({"red", "blue"}, 8));
  std::vector<std::string> cells(10, "red");
  cells[0] = "pink";
  EXPECT_THAT(Predict(*model, Column(cells))->notes()->warnings, IsEmpty());
  cells[1] = cells[2] = "RED";
  EXPECT_THAT(Predict(*model, Column(cells))->notes()->warnings,
              ElementsAre(AllOf(HasSubstr("in 30% of the rows"),
                                HasSubstr("\"RED\""))));
}

TEST_P(SchemaTest, AColumnMayHaveItsOwnMarksForAGap) {
  const std::string text = "x;y\n1;0\n-999,0;1\nn.a.;0\n3;1\nunknown;0\n2;1\n";
  EXPECT_THAT(Fault(text), HasSubstr("missing: [\"n.a.\", \"unknown\"]"));
  const auto loader =
      Train(text,
            "standardize: false column { name: 'x' missing: ['n.a.', "
            "'unknown'] } column { name: 'x' missing: '-999' }");
  EXPECT_THAT(AllValues(*loader),
              ElementsAre(1, 0, 2, 1, 2, 1, 3, 0, 2, 1, 2, 0));
}

TEST_P(SchemaTest, ARowOfTotalsIsLeftOut) {
  const std::string conf = "label_type: kRealValue ";
  for (const char* text :
       {"x,y\n1,10\n2,20\nTotal,30\n",
        "x;y\r\n1;10\r\n2;20\r\n;\r\n\"Summe:\";30\r\n;\r\n"}) {
    const auto loader = Train(text, conf);
    EXPECT_EQ(loader->samples(), 2);
    EXPECT_THAT(loader->notes()->warnings,
                ElementsAre(HasSubstr("left out as a sum")));
  }
  EXPECT_EQ(Train("x,y\nTotal,10\nShell,20\nTotal,30\n", conf)->samples(), 3);
  EXPECT_EQ(Train("x,y\nSummer,10\nSummer,20\nSumme,30\n", conf)->samples(), 2);
  EXPECT_EQ(Train("x,y\nOise,a\nSomme,b\n")->samples(), 2);
  EXPECT_EQ(Train("y,x\n1,a\n2,\"b\nTotal: 5\"\n", conf)->samples(), 2);
}

TEST_P(SchemaTest, MessagesSpellOutOnlyWhatIsInvisible) {
  EXPECT_THAT(Fault("m² – €,y\n1,0\n2\u00a0x,1\n3,0\n"),
              AllOf(HasSubstr("(\"m² – €\")"), HasSubstr("2\\xc2\\xa0x")));
}

TEST_P(SchemaTest, AGroupIsHeldOutWhole) {
  const std::string text = Table("patient,x", 200, [](int i) {
    return fmt::format("p{},{}.5", i % 20, 100 * (i % 20) + i / 20);
  });
  const auto loader =
      Train(text, "validation_share: 0.25 validation_group_column: 'patient'");
  EXPECT_THAT(loader->metadata()->columns.ids, ElementsAre(0));
  std::set<int> held;
  for (const float x : AllValues(*loader->HeldOut()))
    held.insert(static_cast<int>(x / 100));
  EXPECT_THAT(held, SizeIs(5));
  for (const float x : AllValues(*loader))
    EXPECT_FALSE(held.contains(static_cast<int>(x / 100)));
  EXPECT_THAT(ErrorOf(text, "label_column: 'y' validation_share: 0.25",
                      {.metadata = loader->metadata()}),
              HasSubstr("another validation_group_column"));
}

TEST_P(SchemaTest, TheLatestRowsAreHeldOut) {
  const auto rows = [](int count) {
    return Table("day,x", count, [](int i) {
      const int year = i < 20 ? i * 7 % 20 : i;
      return fmt::format("{}-06-01,{}.5", 1960 + year, year);
    });
  };
  const std::string conf =
      "label_column: 'y' ignore_column: 'day' validation_share: 0.1 "
      "validation_time_column: 'day'";
  const auto loader = OpenTable(rows(20), conf);
  EXPECT_THAT(AllValues(*loader->HeldOut()), ElementsAre(18.5, 19.5));
  EXPECT_EQ(loader->HoldOutText(), ", by \"day\" from 1978-06-01 on");
  const auto longer =
      OpenTable(rows(21), conf, {.metadata = loader->metadata()});
  EXPECT_THAT(AllValues(*longer->HeldOut()), ElementsAre(19.5, 20.5));
  const auto shorter =
      OpenTable(rows(20), conf, {.metadata = longer->metadata()});
  EXPECT_THAT(AllValues(*shorter->HeldOut()), ElementsAre(19.5));
  EXPECT_THAT(ErrorOf("day,x,y\nsoon,1,0\n", conf), HasSubstr("\"soon\""));
}

TEST_P(SchemaTest, EncodingsLeaveOutTheHoldOut) {
  const std::string text = Table("t,c", 20, [](int i) {
    return fmt::format("{},{}", i, i < 16 ? "old" : "new");
  });
  const TableSchema schema =
      SchemaOf(text, "validation_share: 0.2 validation_time_column: 't'");
  EXPECT_EQ(schema.encodings[0].center, 7.5);
  EXPECT_THAT(schema.encodings[1].categories, ElementsAre("old"));
}

TEST_P(SchemaTest, RefusesColumnsThatTheJobGetsWrong) {
  const std::string text = Column({"red", "blue"}, 8);
  for (const auto& [conf, message] :
       std::vector<std::pair<std::string, std::string>>{
           {"column { name: 'z' role: kId }", "`column` is \"z\""},
           {"column { role: kId }", "needs a `name`"},
           {"column { name: 'x' type: kNumber }", "\"red\" is not a number"},
           {"column { name: 'x' type: kDate }", "\"red\" is not a date"},
           {"column { name: 'x' type: kBoolean }", "\"red\" is neither"},
           {"column { name: 'x' type: kCategory } shape: 2", "with `shape`"},
           {"number_bins: 4 mean_value: 1", "`number_bins` contradicts"},
           {"shape: 2", "ignore_column: \"x\""}})
    EXPECT_THAT(Fault(text, conf), HasSubstr(message));
}

}  // namespace
}  // namespace singa
