// Holds the tuned kernels of every vector target of this CPU to the reference.

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <hwy/targets.h>

#include <cmath>
#include <set>

#include "device/cpu/cpu_device.h"
#include "device/generators.h"
#include "device/reference/reference_device.h"
#include "device/turn_taking_pool.h"

namespace singa {
namespace {

using testing::ElementsAre;
using testing::IsNan;

void ForEachTarget(const auto& test) {
  for (const int64_t target : hwy::SupportedAndGeneratedTargets()) {
    SCOPED_TRACE(hwy::TargetName(target));
    hwy::SetSupportedTargetsForTest(target);
    test();
    hwy::SetSupportedTargetsForTest(0);
  }
}

class ConformanceTest : public testing::TestWithParam<Generator> {};

TEST_P(ConformanceTest, EqualsTheReferenceAndIgnoresTheThreadCount) {
  const auto reference = MakeReferenceDevice();
  const auto one_thread = MakeCpuDevice(1);
  const auto three_threads = MakeCpuDevice(3);
  const auto many_threads = MakeCpuDevice(std::make_unique<TurnTakingPool>(61));
  for (int seed = 0; seed < GetParam().cases; ++seed) {
    SCOPED_TRACE("seed " + std::to_string(seed));
    OperationCase operands(seed);
    const Operation operation = GetParam().make(operands);
    const auto wanted = operands.Run(operation, *reference);
    ForEachTarget([&] {
      const auto found = operands.Run(operation, *one_thread);
      EXPECT_TRUE(Close(found, wanted));
      EXPECT_TRUE(operands.Run(operation, *three_threads) == found);
      EXPECT_TRUE(operands.Run(operation, *many_threads) == found);
    });
  }
}

INSTANTIATE_TEST_SUITE_P(Cpu, ConformanceTest, testing::ValuesIn(Generators()),
                         [](const auto& test) {
                           return std::string(test.param.name);
                         });

TEST(GeneratorsTest, CoverEveryOperation) {
  std::set<size_t> covered;
  for (const Generator& generator : Generators()) {
    OperationCase operands(0);
    covered.insert(generator.make(operands).index());
  }
  EXPECT_EQ(covered.size(), std::variant_size_v<Operation::variant>);
}

TEST(ScratchTest, WinogradNeedsNoMoreForALargerImage) {
  for (const int threads : {2, 200}) {
    const auto device =
        MakeCpuDevice(std::make_unique<TurnTakingPool>(threads));
    const WindowAxis axis{2048, 3, 1, 1};
    const ConvolutionGradient op{.windows = {1, 64, axis, axis},
                                 .filters = 64,
                                 .x = {0},
                                 .dy = {1},
                                 .weights_gradient = {2},
                                 .fast = true};
    EXPECT_LT(device->Prepare(op).scratch_bytes, 128 << 20);
  }
}

// Runs `operation` on every device and target, and checks its last tensor.
void ExpectResult(const OperationCase& operands, const Operation& operation,
                  const auto& check) {
  check(operands.Run(operation, *MakeReferenceDevice()).back());
  ForEachTarget(
      [&] { check(operands.Run(operation, *MakeCpuDevice(1)).back()); });
}

TEST(SpecialValuesTest, NanPassesThroughOnItsWayToTheLoss) {
  const auto has_nan = [](const std::vector<double>& values) {
    EXPECT_TRUE(std::isnan(values[0]));
  };
  for (int kind = 0; kind <= static_cast<int>(Activation::Kind::kCos); ++kind) {
    const Activation function =
        Activation::Of(static_cast<Activation::Kind>(kind), 0.5F, 1);
    OperationCase c(0);
    ExpectResult(c,
                 Elementwise{1,
                             c.Floats(std::vector<double>{NAN}),
                             c.Floats(1),
                             {.activation = function}},
                 has_nan);
  }
  for (int place = 0; place < 3; ++place) {
    std::vector<double> values{1, 3, 2};
    values[place] = NAN;
    OperationCase pool(0);
    ExpectResult(pool,
                 Pool{{1, 1, {}, {3, 3, 1, 0}},
                      PoolKind::kMax,
                      pool.Floats(values),
                      pool.Floats(1)},
                 has_nan);
    OperationCase reduce(0);
    ExpectResult(reduce,
                 Reduce{Reduce::Kind::kMaximum,
                        {1, 3, 1},
                        1,
                        reduce.Floats(values),
                        {},
                        reduce.Floats(1)},
                 has_nan);
    OperationCase softmax(0);
    ExpectResult(softmax,
                 Softmax{1, 3, softmax.Floats(values), softmax.Floats(3)},
                 has_nan);
  }
  OperationCase c(0);
  ExpectResult(c,
               CrossEntropy{1, 2, 1, 0, c.Floats({NAN, NAN}), c.Ints({1}),
                            c.Doubles({0})},
               has_nan);
}

TEST(SpecialValuesTest, AnInfiniteGradientStaysUnderItsWindow) {
  OperationCase c(0);
  ExpectResult(c,
               ConvolutionGradient{.windows = {1, 1, {2, 1}, {2, 2}},
                                   .filters = 1,
                                   .weights = c.Floats({1, 2}),
                                   .dy = c.Floats({INFINITY, 3}),
                                   .out = c.Result(4)},
               [](const std::vector<double>& dx) {
                 EXPECT_THAT(dx, ElementsAre(INFINITY, INFINITY, 3, 6));
               });
}

TEST(SpecialValuesTest, ABadIndexGivesNanAndNoGradient) {
  const auto second_row_is = [](double a, double b) {
    return [=](const std::vector<double>& rows) {
      EXPECT_THAT(rows, ElementsAre(IsNan(), IsNan(), a, b));
    };
  };
  for (const double bad :
       std::vector<double>{-1, 2, 0.5, 3e9, -INFINITY, NAN}) {
    OperationCase c(0);
    const Tensor indices = c.Floats({bad, 1});
    const Tensor values = c.Floats({5, 6, 7, 8});
    const Tensor out = c.Result(4);
    ExpectResult(c, OneHot{2, 2, indices, out}, second_row_is(0, 1));
    ExpectResult(c, Lookup{2, {2, 2}, indices, values, {}, out},
                 second_row_is(7, 8));
    ExpectResult(c, Lookup{2, {2, 2, true}, indices, values, {}, out},
                 second_row_is(6, 8));
    ExpectResult(c, LookupGradient{2, {2, 2}, indices, values, out},
                 [](const std::vector<double>& gradient) {
                   EXPECT_THAT(gradient, ElementsAre(0, 0, 7, 8));
                 });
  }
}

TEST(SpecialValuesTest, RankingPutsNanFirstAndTiesByLargerIndex) {
  OperationCase c(0);
  ExpectResult(
      c, ArgSort{1, 5, 5, c.Floats({2, NAN, -INFINITY, 2, 3}), c.Result(5)},
      [](const std::vector<double>& order) {
        EXPECT_THAT(order, ElementsAre(1, 4, 3, 0, 2));
      });
}

TEST(SpecialValuesTest, TanhIsAccurateNearZeroAndSaturates) {
  OperationCase c(0);
  ExpectResult(c,
               Elementwise{3,
                           c.Floats({1e-7, -1e30, INFINITY}),
                           c.Result(3),
                           {.activation = Activation::Tanh()}},
               [](const std::vector<double>& y) {
                 EXPECT_NEAR(y[0], 1e-7, 1e-13);
                 EXPECT_EQ(y[1], -1);
                 EXPECT_EQ(y[2], 1);
               });
}

TEST(SpecialValuesTest, GeluIsAccurateToAFewRoundings) {
  std::vector<double> x;
  for (int i = -400; i <= 400; ++i) x.push_back(i / 32.0);
  OperationCase c(0);
  ExpectResult(
      c,
      Elementwise{std::ssize(x),
                  c.Floats(x),
                  c.Result(std::ssize(x)),
                  {.activation = Activation::Of(Activation::Kind::kGelu)}},
      [&](const std::vector<double>& y) {
        for (size_t i = 0; i < x.size(); ++i)
          EXPECT_NEAR(y[i], x[i] * std::erfc(-x[i] / std::sqrt(2.0)) / 2,
                      4e-7 * std::abs(x[i]));
      });
}

TEST(SpecialValuesTest, VarianceSurvivesALargeMean) {
  constexpr int kRows = 4000;
  std::vector<double> x(kRows);
  for (int i = 0; i < kRows; ++i) x[i] = 10000 + (i % 2 == 0 ? 1 : -1);
  OperationCase c(0);
  ExpectResult(c,
               BatchNormSums{.rows = kRows,
                             .channels = 1,
                             .x = c.Floats(x),
                             .sums = c.Doubles({0, 0})},
               [](const std::vector<double>& sums) {
                 EXPECT_NEAR(sums[1] / kRows - std::pow(sums[0] / kRows, 2), 1,
                             1e-4);
               });
}

}  // namespace
}  // namespace singa
