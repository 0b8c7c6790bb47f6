#include "base/text.h"

#include <gtest/gtest.h>

#include "base/random.h"
#include "base/shape.h"

namespace singa {
namespace {

TEST(TextTest, SuggestsOnlyWhatIsNear) {
  const std::vector<std::string> names{"batchsize", "backend", "shape"};
  EXPECT_EQ(Suggest("batch_size", names), " Did you mean \"batchsize\"?");
  EXPECT_EQ(Suggest("SHPAE", names), " Did you mean \"shape\"?");
  EXPECT_EQ(Suggest("momentum", names), "");
}

TEST(TextTest, WritesSizes) {
  EXPECT_EQ(BytesText(1023), "1023 B");
  EXPECT_EQ(BytesText(3 << 19), "1.5 MiB");
  EXPECT_EQ(ShapeText({64, 3}), "(64, 3)");
  EXPECT_EQ(CountValues({1LL << 40, 1LL << 40}), INT64_MAX);
}

TEST(RandomTest, DrawsHaveTheirDistribution) {
  constexpr int kDraws = 40000;
  const RandomKey key = RandomKey(1).With("name");
  double uniform = 0;
  double normal = 0;
  double square = 0;
  for (int i = 0; i < kDraws; ++i) {
    uniform += key.Uniform(i);
    normal += key.Normal(i);
    square += key.Normal(i) * key.Normal(i);
  }
  EXPECT_NEAR(uniform / kDraws, 0.5, 0.01);
  EXPECT_NEAR(normal / kDraws, 0, 0.02);
  EXPECT_NEAR(square / kDraws, 1, 0.03);
  EXPECT_NE(key.Bits(0), RandomKey(1).With("mane").Bits(0));
}

}  // namespace
}  // namespace singa
