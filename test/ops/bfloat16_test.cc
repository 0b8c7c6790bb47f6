#include "tensor/bfloat16.h"

#include <gtest/gtest.h>

#include <bit>
#include <cmath>

namespace singa {
namespace {

float Rounded(float value) { return float{Bfloat16(value)}; }

TEST(Bfloat16Test, RoundsToTheNearestAndATieToEven) {
  EXPECT_EQ(Rounded(257), 256);
  EXPECT_EQ(Rounded(257.01F), 258);
  EXPECT_EQ(Rounded(-259), -260);
}

TEST(Bfloat16Test, KeepsInfinityAndNan) {
  EXPECT_EQ(Rounded(-INFINITY), -INFINITY);
  for (const uint32_t bits : {0x7f800001U, 0x7fffffffU, 0xffffffffU})
    EXPECT_TRUE(std::isnan(Rounded(std::bit_cast<float>(bits)))) << bits;
}

}  // namespace
}  // namespace singa
