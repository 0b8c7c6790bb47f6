#include <gmock/gmock.h>

#include <cmath>
#include <string>
#include <vector>

#include "optim/initializer.h"
#include "optim/schedule.h"
#include "optim/updater.h"
#include "proto/job.pb.h"
#include "support/input_error.h"

namespace singa {
namespace {

using testing::AllOf;
using testing::Each;
using testing::FloatNear;
using testing::HasSubstr;
using testing::Pointwise;

UpdateRule RuleOf(const std::string& updater) {
  return MakeUpdateRule(Job::Parse("updater {" + updater + "}", "job.conf"));
}

TEST(Updater, TakesOptionsFromTheBlockOfItsType) {
  const std::string blocks =
      " adam_conf { beta1: 0.5 beta2: 0.25 } rmsprop_conf { rho: 0.75 }"
      " adammax_conf { beta1: 0.125 beta2: 0.5 } momentum: 0.5";
  EXPECT_EQ(RuleOf("type: kAdamW" + blocks).kind, UpdateRule::Kind::kAdamW);
  EXPECT_EQ(RuleOf("type: kAdamW" + blocks).beta2, 0.25F);
  EXPECT_EQ(RuleOf("type: kAdamMax" + blocks).beta1, 0.125F);
  EXPECT_EQ(RuleOf("type: kRMSProp" + blocks).rho, 0.75F);
  EXPECT_EQ(RuleOf("type: kAdaDelta" + blocks).rho, 0.9F);
  EXPECT_EQ(RuleOf("type: kSGD" + blocks).StateCount(), 1);
  EXPECT_EQ(RuleOf("type: kSGD").StateCount(), 0);
}

TEST(Updater, RefusesAUserType) {
  EXPECT_THAT(InputErrorOf([] { RuleOf("user_type: 'mine'"); }),
              AllOf(HasSubstr("job.conf:1"), HasSubstr("\"mine\"")));
}

void ExpectRates(const std::string& conf, const std::vector<int>& steps,
                 const std::vector<float>& wanted) {
  const Job job = Job::Parse(
      "train_steps: 110 updater { type: kSGD learning_rate { base_lr: 2 " +
          conf + "}}",
      "job.conf");
  const Schedule schedule(job);
  std::vector<float> rates;
  rates.reserve(steps.size());
  for (const int step : steps) rates.push_back(schedule.Rate(step));
  EXPECT_THAT(rates, Pointwise(FloatNear(1e-6F), wanted)) << conf;
}

TEST(Schedule, FollowsTheFormulas) {
  ExpectRates("type: kFixed", {0, 99}, {2, 2});
  ExpectRates("type: kStep step_conf { gamma: 0.5 change_freq: 10 }",
              {0, 9, 10, 25}, {2, 2, 1, 0.5});
  ExpectRates("type: kExponential exponential_conf { change_freq: 10 }",
              {0, 5, 20}, {2, std::sqrt(2.F), 0.5});
  ExpectRates("type: kLinear linear_conf { change_freq: 10 final_lr: 1 }",
              {0, 5, 10, 99}, {2, 1.5, 1, 1});
  ExpectRates("type: kInverse inverse_conf { gamma: 0.5 pow: 2 }", {0, 2},
              {2, 0.5});
  ExpectRates("type: kInverseT inverset_conf { final_lr: 10 }", {0, 30},
              {2, 0.5});
  ExpectRates(
      "type: kFixedStep fixedstep_conf { step: [3, 5, 9] step_lr: [7, 8, 9] }",
      {9, 0, 4, 5, 8}, {9, 7, 7, 8, 8});
}

TEST(Schedule, CosineStartsWhereWarmupEnds) {
  ExpectRates("type: kCosine warmup_steps: 10", {0, 4, 9, 10, 35, 60, 110, 999},
              {0.2, 1, 2, 2, 1 + std::sqrt(0.5F), 1, 0, 0});
  ExpectRates("type: kCosine cosine_conf { change_freq: 4 final_lr: 1 }",
              {0, 2, 4, 5}, {2, 1.5, 1, 1});
  ExpectRates("type: kCosine warmup_steps: 200", {99, 199}, {1, 2});
}

Initializer InitOf(const std::string& conf, const Shape& shape = {100, 300},
                   const std::string& name = "w", int seed = 0) {
  const Job job =
      Job::Parse("seed: " + std::to_string(seed) +
                     " neuralnet { layer { name: 'a' type: kBM param { init {" +
                     conf + "}}}}",
                 "job.conf");
  return Initializer::FromConf(
      job, job.proto().neuralnet().layer(0).param(0).init(), name, shape,
      /*fan_in=*/25);
}

std::vector<float> Values(const Initializer& initializer, int64_t first = 0,
                          size_t count = 30000) {
  std::vector<float> values(count);
  initializer.Fill(first, values);
  return values;
}

void ExpectMoments(const Initializer& initializer, double mean,
                   double deviation) {
  const std::vector<float> values = Values(initializer);
  double sum = 0;
  double squares = 0;
  for (const float value : values) {
    sum += value;
    squares += (value - mean) * (value - mean);
  }
  const auto count = static_cast<double>(values.size());
  EXPECT_NEAR(sum / count, mean, 0.03 * deviation);
  EXPECT_NEAR(std::sqrt(squares / count), deviation, 0.03 * deviation);
}

TEST(Initializer, HasTheMomentsOfItsFormula) {
  EXPECT_THAT(Values(InitOf("type: kConstant")), Each(1));
  ExpectMoments(InitOf("type: kGaussian mean: 1 std: 3 value: 2"), 2, 6);
  ExpectMoments(InitOf("type: kUniform low: 1 high: 7"), 4, std::sqrt(3));
  ExpectMoments(InitOf("type: kGaussianSqrtFanIn"), 0, 0.2);
  ExpectMoments(InitOf("type: kUniformSqrtFanIn"), 0, 0.2);
  ExpectMoments(InitOf("type: kUniformSqrtFanInOut"), 0, 0.05 / std::sqrt(3));
  ExpectMoments(Initializer::DefaultWeight(0, "w", 16), 0, 0.25);
}

TEST(Initializer, DependsOnSeedNameAndIndexOnly) {
  const std::string conf = "type: kGaussian";
  const std::vector<float> whole = Values(InitOf(conf), 0, 10);
  EXPECT_EQ(Values(InitOf(conf), 3, 7),
            std::vector(whole.begin() + 3, whole.end()));
  EXPECT_NE(Values(InitOf(conf, {10}, "v"), 0, 10), whole);
  EXPECT_NE(Values(InitOf(conf, {10}, "w", 1), 0, 10), whole);
}

TEST(Initializer, RefusesWrongRankAndOverflow) {
  EXPECT_THAT(InputErrorOf([] { InitOf("type: kUniformSqrtFanIn", {7}); }),
              HasSubstr("has the shape (7)"));
  EXPECT_THAT(
      InputErrorOf([] { InitOf("type: kGaussian std: 1e30 value: 1e30"); }),
      HasSubstr("too large for float32"));
}

}  // namespace
}  // namespace singa
