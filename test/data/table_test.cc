// Columns, classes, targets, statistics and hold-out.

#include <fmt/format.h>

#include <set>

#include "data/dataset/share.h"
#include "data/feed_fixture.h"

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

class TableTest : public FeedFixture {
 protected:
  std::unique_ptr<Feed> OpenTable(const std::string& text,
                                  const std::string& conf,
                                  FeedRequest request = {}) {
    Write(request.path.empty() ? "a.csv" : request.path, text);
    const Job& job = JobOf(
        "layer { name: 'data' type: kCSVInput store_conf { path: 'a.csv' "
        "batchsize: 2 " +
        conf + " } }");
    request.memory_limit = GetParam();
    return Feed::Open(job, job.proto().neuralnet().layer(0), request);
  }

  std::string ErrorOf(const std::string& text, const std::string& conf,
                      const FeedRequest& request = {}) {
    return InputErrorOf([&] { OpenTable(text, conf, request); });
  }

  InputFacts PetFacts(const std::string& more = "") {
    return *OpenTable(kPets, kPetsConf + more)->facts();
  }

  static std::vector<float> AllValues(Feed& feed) {
    std::vector<float> values;
    for (int64_t i = 0; i * feed.batch_size() < feed.samples(); ++i) {
      const Batch batch = feed.ReadPass(i);
      values.insert(values.end(), batch.values.begin(),
                    batch.values.begin() +
                        batch.samples * CountValues(feed.sample_shape()));
    }
    return values;
  }
};
INSTANTIATE_TEST_SUITE_P(Limits, TableTest, MemoryLimits());

TEST_P(TableTest, TakesShapeAndClassesFromTheData) {
  for (const char* conf :
       {kPetsConf, "label_column: 'KIND' ignore_column: 'Id'",
        "backend: 'csv' label_column: '3' ignore_column: '1'"}) {
    const auto feed = OpenTable(kPets, conf);
    EXPECT_THAT(feed->sample_shape(), ElementsAre(2));
    EXPECT_THAT(feed->facts()->class_names, ElementsAre("cat, wild", "dog"));
    EXPECT_EQ(feed->facts()->outputs, 2);
    EXPECT_THAT(AllValues(*feed), ElementsAre(1, 10, 2, 20, 3, 60));
    EXPECT_THAT(Copy(feed->Read(0).labels), ElementsAre(1, 0));
    EXPECT_THAT(InputErrorOf([&] { feed->CheckLabels(1, "loss"); }),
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
      {kPets, "label_column: 'kind'",
       "line 2, column 1 (\"id\"): \"a\" is not a number"},
      {kPets, "label_column: 'kind'", "ignore_column: \"id\""},
      {kPets, "label_column: 'knid'", "Did you mean \"kind\"?"},
      {kPets, "label_column: '5'", "from 1 to 4"},
      {kPets, "label_column: '3' ignore_column: 'kind'", "column 3 twice"},
      {"a,a,b\n1,2,3\n", "label_column: 'a'", "several columns are called"},
      {"a,b,species\n5.1,2,iris\n", "", "label_column: \"species\""},
      {"a,class,b\n1,2,3\n", "", "write label_column: \"class\""},
      {"a,b\n1,2,3\n", "", "the header names 2 of the 3 cells"},
      {"x\n1,5\n", "has_label: false", "`decimal_mark`"},
      {"0,1\nN/A,1\n", "", "line 2, column 1: \"N/A\" is not a number"},
      {"cat,1\n,1\n", "", "line 2, column 1: the cell is empty"},
      {"caf\xe9,1\n", "", "line 1: the class name \"caf\\xe9\" is not UTF-8"},
      {"cat,1\n", "label_type: kClassNumber", "label_type: kClassNumber"},
      {"cat,1\ncow,1\n", "class_name: 'cat'", "line 2: the class \"cow\""},
      {"1,1\nNA,1\n", "label_type: kRealValue missing_value: 0", "line 2"},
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
  const auto feed = OpenTable(kPets, kPetsConf + std::string("path: 'b.csv'"));
  EXPECT_THAT(feed->facts()->class_names,
              ElementsAre("ant", "cat, wild", "dog"));
  EXPECT_THAT(Copy(feed->Read(2).values), ElementsAre(3, 60, 4, 5));
  EXPECT_THAT(Copy(feed->Read(2).labels), ElementsAre(2, 0));
}

TEST_P(TableTest, OtherDataFollowsTheFacts) {
  const InputFacts facts = PetFacts();
  for (const char* text : {"note,Weight,KIND,age\nx,7,dog,5\n", "z,5,dog,7\n",
                           "w,x,y,z\nq,5,dog,7\n"}) {
    const auto feed = OpenTable(text, "", {.facts = &facts});
    EXPECT_THAT(AllValues(*feed), ElementsAre(5, 7)) << text;
    EXPECT_EQ(feed->Read(0).labels[0], 1);
  }
  const auto error = [&](const std::string& text,
                         const std::string& conf = "") {
    return ErrorOf(text, conf, {.facts = &facts});
  };
  EXPECT_THAT(error("kind,age,weight\ndog,1,1\n\nDog,1,1\n"),
              HasSubstr("a.csv, line 4: the class \"Dog\" is unknown"));
  EXPECT_THAT(error("kind,age,wieght\ndog,1,1\n"),
              HasSubstr("no column \"weight\""));
  EXPECT_THAT(error("age,weight\n1,1\n"), HasSubstr("no column \"kind\""));
  EXPECT_THAT(error("z,5,dog,7\n", "class_name: ['dog', 'cat, wild']"),
              HasSubstr("the model was trained with"));
  EXPECT_THAT(error("z,5,dog,7\n", "standardize: true"),
              HasSubstr("trained without it"));
}

TEST_P(TableTest, AFileToPredictForNeedsOnlyTheFeatures) {
  const InputFacts facts = PetFacts();
  std::filesystem::remove("a.csv");
  const FeedRequest request{.facts = &facts, .path = "new"};
  for (const std::string& text : std::vector<std::string>{
           "weight,age\n7,5\n", "age,kind,weight\n5,,7\n", "z,5,?,7\n",
           "z,5,7\n", "5;7\n", Idx<uint8_t>(8, {1, 2}, {5, 7}),
           Entry(FloatRecord(9, {5, 7}))}) {
    const auto feed = OpenTable(text, kPetsConf, request);
    EXPECT_THAT(AllValues(*feed), ElementsAre(5, 7)) << text;
    EXPECT_FALSE(feed->has_labels());
  }
  EXPECT_THAT(ErrorOf("x,y\n5,7\n", kPetsConf, request),
              HasSubstr("no column \"age\""));
  EXPECT_THAT(ErrorOf("1,2,3,4,5\n", kPetsConf, request),
              HasSubstr("the model takes 2"));
}

TEST_P(TableTest, FactsToStartFromGiveWayToOtherData) {
  const InputFacts facts = PetFacts("standardize: true");
  const FeedRequest request{.facts = &facts, .facts_may_change = true};
  const std::string conf = "standardize: true";
  auto feed = OpenTable("kind,weight,age\ndog,30,2\ndog,9,9\n", conf, request);
  EXPECT_EQ(feed->facts()->class_names, facts.class_names);
  EXPECT_EQ(feed->facts()->scaling, facts.scaling);
  EXPECT_THAT(Copy(feed->Read(0).values.first(2)), ElementsAre(0, 0));
  feed = OpenTable("kind,x,y\ncow,1,1\ndog,3,1\n", conf, request);
  EXPECT_THAT(feed->facts()->class_names, ElementsAre("cow", "dog"));
  EXPECT_THAT(AllValues(*feed), ElementsAre(-1, 0, 1, 0));
}

TEST_P(TableTest, ReadsAndStandardisesTargets) {
  const std::string text = "y,x,z\n1.5,100,10\n2.5,300,30\n";
  const std::string conf = "label_column: ['z', 'y'] ";
  auto feed = OpenTable(text, conf);
  EXPECT_FALSE(feed->has_labels());
  EXPECT_EQ(feed->facts()->TargetName(0), "z");
  EXPECT_THAT(Copy(feed->Read(1).targets), ElementsAre(30, 2.5, 10, 1.5));
  feed = OpenTable(text, conf + "standardize: true");
  EXPECT_THAT(Copy(feed->Read(0).values), ElementsAre(-1, 1));
  EXPECT_THAT(Copy(feed->Read(0).targets), ElementsAre(-1, -1, 1, 1));
  std::array<float, 2> outputs{1, 0};
  feed->facts()->target_scaling.Undo(outputs);
  EXPECT_THAT(outputs, ElementsAre(30, 2));
}

TEST_P(TableTest, ImagesAreStandardisedByChannel) {
  const auto feed = OpenTable("0,1,3,10,10\n0,1,3,30,30\n",
                              "shape: [2, 1, 2] standardize: true");
  EXPECT_THAT(feed->facts()->scaling.mean, ElementsAre(2, 20));
  EXPECT_THAT(AllValues(*feed), ElementsAre(-1, 1, -1, -1, -1, 1, 1, 1));
}

TEST_P(TableTest, StatisticsComeFromTheTrainingShareAlone) {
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
  const auto feed = OpenTable(text, "validation_share: 0.2 standardize: true");
  const Scaling& scaling = feed->facts()->scaling;
  EXPECT_THAT(scaling.mean, ElementsAre(FloatEq(sum / 40)));
  EXPECT_EQ(AllValues(*feed->HeldOut())[3],
            (held[3] - scaling.mean[0]) / scaling.deviation[0]);
}

TEST_P(TableTest, FactsSurviveTheirEncodingAndDamageIsSeen) {
  const DataFacts facts{{"data", PetFacts("standardize: true")}};
  const std::string text = EncodeDataFacts(facts);
  EXPECT_EQ(DecodeDataFacts(text), facts);
  for (const auto& [good, bad] :
       {std::pair{"\"features\":[1,3]", "\"features\":[1,4]"},
        {"\"features\":[1,3]", "\"features\":[1,2]"},
        {"\"outputs\":2", "\"outputs\":3"},
        {"\"shape\":[2]", "\"shape\":[3]"},
        {"\"shape\":[2]", "\"shape\":\"2\""}}) {
    std::string damaged = text;
    damaged.replace(text.find(good), std::string_view(good).size(), bad);
    EXPECT_FALSE(DecodeDataFacts(damaged)) << bad;
  }
}

TEST(ShareTest, ItAndItsRestHoldEachRecordOnceInOrder) {
  for (int records = 1; records < 40; ++records) {
    for (int drawn = 0; drawn <= records; ++drawn) {
      const Share share = Share::Drawn(RandomKey(drawn), records, drawn);
      std::set<int64_t> left;
      for (int i = 0; i < records; ++i) left.insert(i);
      for (const Share& part : {share, share.Rest()}) {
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
