// Columns, classes, targets, statistics and hold-out.

#include <fmt/format.h>

#include <set>

#include "data/dataset/subset.h"
#include "data/table_fixture.h"

namespace singa {
namespace {

using ::testing::FloatEq;
using ::testing::IsEmpty;

constexpr const char* kPets =
    "id,age,kind,weight\n"
    "a,1,dog,10\n"
    "b,2,\"cat, wild\",20\n"
    "c,3,dog,60\n";
constexpr const char* kPetsConf = "label_column: 'kind' ignore_column: 'id' ";

class TableTest : public TableFixture {
 protected:
  InputMetadata PetMetadata(const std::string& more = "") {
    return *OpenTable(kPets, kPetsConf + more)->metadata();
  }
};
INSTANTIATE_TEST_SUITE_P(Limits, TableTest, MemoryLimits());

TEST_P(TableTest, TakesShapeAndClassesFromTheData) {
  for (const char* conf :
       {kPetsConf, "label_column: 'KIND' ignore_column: 'Id'",
        "backend: 'csv' label_column: '3' ignore_column: '1'"}) {
    const auto loader = OpenTable(kPets, conf);
    EXPECT_THAT(loader->sample_shape(), ElementsAre(2));
    EXPECT_THAT(loader->metadata()->class_names,
                ElementsAre("cat, wild", "dog"));
    EXPECT_EQ(loader->metadata()->outputs, 2);
    EXPECT_THAT(AllValues(*loader), ElementsAre(1, 10, 2, 20, 3, 60));
    EXPECT_THAT(Copy(loader->Read(0).labels), ElementsAre(1, 0));
    EXPECT_THAT(InputErrorOf([&] { loader->CheckLabels(1, "loss"); }),
                HasSubstr("a.csv has 2 classes"));
  }
}

TEST_P(TableTest, TheJobMayOrderOrNameTheClasses) {
  const auto labels = [&](const std::string& text, const std::string& conf) {
    return Copy(OpenTable(text, conf)->Read(0).labels);
  };
  EXPECT_THAT(labels("b,1\na,1\n", "class_name: ['b', 'c', 'a']"),
              ElementsAre(0, 2));
  EXPECT_THAT(labels("1,1\n0,1\n", "class_name: ['no', 'yes']"),
              ElementsAre(1, 0));
  EXPECT_THAT(labels("1,1\n2.0,1\n", "class_name: ['1', '2']"),
              ElementsAre(0, 1));
  EXPECT_THAT(labels("1.0,1\n-1,1\n", "label_type: kClassName"),
              ElementsAre(1, 0));
  EXPECT_THAT(ErrorOf("2,1\n", "class_name: ['no', 'yes']"),
              HasSubstr("line 1: label 2 has no name"));
}

TEST_P(TableTest, RefusesWithTheColumnAndTheRemedy) {
  const std::vector<std::array<std::string, 3>> cases = {
      {kPets, "label_column: 'kind' shape: 3",
       "line 2, column 1 (\"id\"): \"a\" is not a number"},
      {kPets, "label_column: 'kind' shape: 3", "ignore_column: \"id\""},
      {kPets, "label_column: 'knid'", "Did you mean \"kind\"?"},
      {kPets, "label_column: '5'", "from 1 to 4"},
      {kPets, "label_column: '3' ignore_column: 'kind'", "column 3 two roles"},
      {"a,a,b\n1,2,3\n", "label_column: 'a'", "several columns are called"},
      {"a,b,species\n5.1,2,iris\n", "", "label_column: \"species\""},
      {"a,class,b\n1,2,3\n", "", "write label_column: \"class\""},
      {"a,b\n1,2,3\n", "", "the header names 2 of the 3 cells"},
      {"x\n1,5\n", "has_label: false", "`decimal_mark`"},
      {"caf\xe9,1\n", "", "column 1: \"caf\\xe9\" is not UTF-8"},
      {"cat,1\n", "label_type: kClassNumber", "label_type: kClassName"},
      {"cat,1\ncow,1\n", "class_name: 'cat'", "line 2: the class \"cow\""},
      {"1,1\nx,1\n", "label_type: kRealValue", "line 2"},
      {"1\n2\n", "", "a label and no values"},
      {"1,1\n", "standardize: true std_value: 2", "`std_value` contradicts"},
      {"1,1\n", "has_label: false label_column: '1'", "contradicts"},
      {"1,1\n", "class_name: ['a', 'a']", "repeated"},
      {"1,1\n", "decimal_mark: ';'", "write \".\" or \",\""},
      {"1,1\n1,1\n", "validation_share: 0.1", "leaves none for validation"},
  };
  for (const auto& [text, conf, message] : cases)
    EXPECT_THAT(ErrorOf(text, conf), HasSubstr(message));
}

TEST_P(TableTest, SeveralFilesShareColumnsAndClasses) {
  Write("b.csv", "weight,kind,age,id\n5,ant,4,d\n");
  const auto loader =
      OpenTable(kPets, kPetsConf + std::string("path: 'b.csv'"));
  EXPECT_THAT(loader->metadata()->class_names,
              ElementsAre("ant", "cat, wild", "dog"));
  EXPECT_THAT(Copy(loader->Read(2).values), ElementsAre(3, 60, 4, 5));
  EXPECT_THAT(Copy(loader->Read(2).labels), ElementsAre(2, 0));
}

TEST_P(TableTest, OtherDataFollowsTheMetadata) {
  const InputMetadata metadata = PetMetadata();
  for (const char* text :
       {"note,Weight,KIND,age\nx,7,dog,5\n", "z,5,dog,7\n"}) {
    const auto loader = OpenTable(text, "", {.metadata = &metadata});
    EXPECT_THAT(AllValues(*loader), ElementsAre(5, 7)) << text;
    EXPECT_EQ(loader->Read(0).labels[0], 1);
  }
  const auto error = [&](const std::string& text,
                         const std::string& conf = "") {
    return ErrorOf(text, conf, {.metadata = &metadata});
  };
  EXPECT_THAT(error("kind,age,weight\ndog,1,1\n\nDog,1,1\n"),
              HasSubstr("a.csv, line 4: the class \"Dog\" is unknown"));
  EXPECT_THAT(error("kind,age,wieght\ndog,1,1\n"),
              HasSubstr("no column \"weight\""));
  EXPECT_THAT(error("w,x,y,z\nq,5,dog,7\n"), HasSubstr("delete the header"));
  EXPECT_THAT(error("age,weight\n1,1\n"), HasSubstr("no column \"kind\""));
  EXPECT_THAT(error("z,5,dog,7\n", "class_name: ['dog', 'cat, wild']"),
              HasSubstr("the model was trained with"));
  EXPECT_THAT(error("z,5,dog,7\n", "standardize: true"),
              HasSubstr("trained without it"));
}

TEST_P(TableTest, PredictionInputNeedsOnlyTheFeatures) {
  const InputMetadata metadata = PetMetadata();
  std::filesystem::remove("a.csv");
  const LoaderRequest request{.metadata = &metadata, .path = "new"};
  for (const std::string& text : std::vector<std::string>{
           "weight,age\n7,5\n", "age,kind,weight\n5,,7\n", "z,5,?,7\n",
           "z,5,7\n", "5;7\n", Idx<uint8_t>(8, {1, 2}, {5, 7}),
           Entry(FloatRecord(9, {5, 7}))}) {
    const auto loader = OpenTable(text, kPetsConf, request);
    EXPECT_THAT(AllValues(*loader), ElementsAre(5, 7)) << text;
    EXPECT_FALSE(loader->has_labels());
  }
  EXPECT_THAT(ErrorOf("x,y\n5,7\n", kPetsConf, request),
              HasSubstr("no column \"age\""));
  EXPECT_THAT(ErrorOf("1,2,3,4,5\n", kPetsConf, request),
              HasSubstr("the model takes 2"));
}

TEST_P(TableTest, InitialMetadataGivesWayToOtherData) {
  const InputMetadata metadata = PetMetadata("standardize: true");
  const LoaderRequest request{.metadata = &metadata,
                              .metadata_may_change = true};
  const std::string conf = "standardize: true";
  auto loader =
      OpenTable("kind,weight,age\ndog,30,2\ndog,9,9\n", conf, request);
  EXPECT_EQ(loader->metadata()->class_names, metadata.class_names);
  EXPECT_EQ(loader->metadata()->scaling, metadata.scaling);
  EXPECT_THAT(Copy(loader->Read(0).values.first(2)), ElementsAre(0, 0));
  loader = OpenTable("kind,x,y\ncow,1,1\ndog,3,1\n", conf, request);
  EXPECT_THAT(loader->metadata()->class_names, ElementsAre("cow", "dog"));
  EXPECT_THAT(AllValues(*loader), ElementsAre(-1, 0, 1, 0));
}

TEST_P(TableTest, ReadsAndStandardisesTargets) {
  const std::string text = "y,x,z\n1.5,100,10\n2.5,300,30\n";
  const std::string conf = "label_column: ['z', 'y'] ";
  auto loader = OpenTable(text, conf);
  EXPECT_FALSE(loader->has_labels());
  EXPECT_EQ(loader->metadata()->TargetName(0), "z");
  EXPECT_THAT(Copy(loader->Read(1).targets), ElementsAre(30, 2.5, 10, 1.5));
  loader = OpenTable(text, conf + "standardize: true");
  EXPECT_THAT(Copy(loader->Read(0).values), ElementsAre(-1, 1));
  EXPECT_THAT(Copy(loader->Read(0).targets), ElementsAre(-1, -1, 1, 1));
  std::array<float, 2> outputs{1, 0};
  loader->metadata()->target_scaling.Undo(outputs);
  EXPECT_THAT(outputs, ElementsAre(30, 2));
}

TEST_P(TableTest, ImagesAreStandardisedByChannel) {
  const auto loader = OpenTable("0,1,3,10,10\n0,1,3,30,30\n",
                                "shape: [2, 1, 2] standardize: true");
  EXPECT_THAT(loader->metadata()->scaling.mean, ElementsAre(2, 20));
  EXPECT_THAT(AllValues(*loader), ElementsAre(-1, 1, -1, -1, -1, 1, 1, 1));
}

TEST_P(TableTest, StatisticsLeaveOutTheHoldOut) {
  std::string text;
  for (int i = 0; i < 50; ++i) text += fmt::format("0,{}\n", i * i);
  const auto raw = OpenTable(text, "validation_share: 0.2");
  const std::vector<float> kept = AllValues(*raw);
  const std::vector<float> held = AllValues(*raw->HeldOut());
  EXPECT_EQ(kept.size(), 40);
  std::set<float> all(kept.begin(), kept.end());
  all.insert(held.begin(), held.end());
  EXPECT_EQ(all.size(), 50);

  double sum = 0;
  for (const float value : kept) sum += value;
  const auto loader =
      OpenTable(text, "validation_share: 0.2 standardize: true");
  const Scaling& scaling = loader->metadata()->scaling;
  EXPECT_THAT(scaling.mean, ElementsAre(FloatEq(sum / 40)));
  EXPECT_EQ(AllValues(*loader->HeldOut())[3],
            (held[3] - scaling.mean[0]) / scaling.deviation[0]);
}

TEST_P(TableTest, MetadataRoundTripsAndDamageIsDetected) {
  const DatasetMetadata metadata{{"data", PetMetadata("standardize: true")}};
  const std::string text = EncodeDatasetMetadata(metadata);
  EXPECT_EQ(DecodeDatasetMetadata(text), metadata);
  for (const auto& [good, bad] :
       {std::pair{"\"features\":[1,3]", "\"features\":[1,4]"},
        {"\"features\":[1,3]", "\"features\":[1,2]"},
        {"\"outputs\":2", "\"outputs\":3"},
        {"\"shape\":[2]", "\"shape\":[3]"},
        {"\"shape\":[2]", "\"shape\":\"2\""}}) {
    std::string damaged = text;
    damaged.replace(text.find(good), std::string_view(good).size(), bad);
    EXPECT_FALSE(DecodeDatasetMetadata(damaged)) << bad;
  }
}

TEST_P(TableTest, ZerosAfterGzippedDataArePadding) {
  EXPECT_EQ(
      OpenTable(Gzip("0,1\n1,2\n") + std::string(999, '\0'), "")->samples(), 2);
}

TEST(SubsetTest, AListedSubsetLeavesTheRestInOrder) {
  const Subset rest = Subset::Listed(8, {0, 1, 4, 7}).Rest();
  std::vector<int64_t> records(rest.size());
  for (int64_t i = 0; i < rest.size(); ++i) records[i] = rest.RecordAt(i);
  EXPECT_THAT(records, ElementsAre(2, 3, 5, 6));
}

TEST(SubsetTest, ASubsetAndItsRestHoldEachRecordOnceInOrder) {
  for (int records = 1; records < 40; ++records) {
    for (int drawn = 0; drawn <= records; ++drawn) {
      const Subset subset = Subset::Drawn(RandomKey(drawn), records, drawn);
      std::set<int64_t> left;
      for (int i = 0; i < records; ++i) left.insert(i);
      for (const Subset& part : {subset, subset.Rest()}) {
        for (int64_t i = 0; i < part.size(); ++i) {
          ASSERT_EQ(left.erase(part.RecordAt(i)), 1);
          ASSERT_TRUE(i == 0 || part.RecordAt(i - 1) < part.RecordAt(i));
        }
      }
      ASSERT_THAT(left, IsEmpty());
    }
  }
}

}  // namespace
}  // namespace singa
