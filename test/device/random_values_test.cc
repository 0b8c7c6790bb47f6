// Random values have their distribution, and do not depend on how work is
// split.

#include <gtest/gtest.h>

#include <cmath>
#include <set>
#include <vector>

#include "device/cpu/cpu_device.h"
#include "device/operation_case.h"

namespace singa {
namespace {

using Values = std::vector<double>;

constexpr double kX = 0.25;

Values Generate(RandomValues op, int64_t step = 0) {
  OperationCase c(0);
  c.state.step = step;
  const int64_t count = op.rows * op.columns;
  if (op.kind != RandomValues::Kind::kUniform)
    op.x = c.Floats(Values(count, kX));
  op.out = c.Result(count);
  return c.Run(op, *MakeCpuDevice(1)).back();
}

// The mean of (a[i] - centre) * (b[i + shift] - centre).
double Covariance(const Values& a, const Values& b, double centre,
                  size_t shift = 0) {
  double sum = 0;
  for (size_t i = 0; i < a.size(); ++i)
    sum += (a[i] - centre) * (b[(i + shift) % b.size()] - centre);
  return sum / static_cast<double>(a.size());
}

TEST(RandomValuesTest, HasItsMomentsAndIsUncorrelated) {
  struct Moments {
    RandomValues::Kind kind;
    double mean, variance;
  };
  for (const Moments& wanted :
       {Moments{RandomValues::Kind::kBernoulli, kX, kX * (1 - kX)},
        Moments{RandomValues::Kind::kNormal, kX, 1},
        Moments{RandomValues::Kind::kUniform, 0.5, 1.0 / 12}}) {
    RandomValues op{wanted.kind, 100, 1000};
    const Values values = Generate(op);
    const double tolerance = 0.02 * wanted.variance;
    double sum = 0;
    for (const double value : values) sum += value;
    EXPECT_NEAR(sum / 1e5, wanted.mean, 0.02 * std::sqrt(wanted.variance));
    EXPECT_NEAR(Covariance(values, values, wanted.mean), wanted.variance,
                tolerance);
    for (const size_t shift : {1, 2, 1000})
      EXPECT_NEAR(Covariance(values, values, wanted.mean, shift), 0, tolerance);
    EXPECT_NEAR(Covariance(values, Generate(op, 1), wanted.mean), 0, tolerance);
    op.round = 1;
    EXPECT_NEAR(Covariance(values, Generate(op), wanted.mean), 0, tolerance);
  }
}

TEST(RandomValuesTest, APartDrawsWhatTheWholeDoesThere) {
  const Values whole = Generate({RandomValues::Kind::kNormal, 5, 30});
  const Values part = Generate({.kind = RandomValues::Kind::kNormal,
                                .rows = 2,
                                .columns = 11,
                                .key = {.first_sample = 3},
                                .first_column = 19});
  for (int i = 0; i < 22; ++i)
    EXPECT_EQ(part[i], whole[(3 + i / 11) * 30 + 19 + i % 11]);
}

TEST(RandomValuesTest, UniformValuesStayBelowHigh) {
  const auto distinct = [](float low, float high, bool floored) {
    const Values values = Generate({.rows = 1,
                                    .columns = 999,
                                    .low = low,
                                    .high = high,
                                    .floored = floored});
    return std::set<double>(values.begin(), values.end());
  };
  EXPECT_EQ(distinct(-2, 2, true), (std::set<double>{-2, -1, 0, 1}));
  EXPECT_EQ(distinct(1e7F, 1e7F + 2, false), (std::set<double>{1e7, 1e7 + 1}));
}

}  // namespace
}  // namespace singa
