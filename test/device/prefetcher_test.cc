#include "device/cpu/prefetcher.h"

#include <gtest/gtest.h>

#include <cstdint>
#include <random>
#include <set>
#include <vector>

namespace singa::cpu {
namespace {

int64_t LineOf(const void* address) {
  return reinterpret_cast<intptr_t>(address) / 64;
}

TEST(PrefetcherTest, WalksOverEveryLineOfItsBlocksInTime) {
  const std::vector<float> memory(1 << 16);
  for (unsigned seed = 0; seed < 200; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937 random(seed);
    const auto draw = [&](int64_t low, int64_t high) {
      return std::uniform_int_distribution(low, high)(random);
    };
    std::set<int64_t> left;
    int64_t floats = 0;
    const auto block = [&](int64_t first) {
      const int64_t columns = draw(0, 300);
      const Prefetcher::Block own{&memory[first + draw(0, 20)], columns,
                                  draw(0, 40), columns + draw(0, 1) * 77};
      for (int64_t i = 0; i < own.rows * columns; ++i)
        left.insert(LineOf(own.first + i / columns * own.stride + i % columns));
      floats += own.rows * (columns + kLineFloats);
      return own;
    };
    const Prefetcher::Block one = block(0);
    const Prefetcher::Block other = block(1 << 15);
    // Half a line a step, or less.
    int64_t steps = floats / draw(1, kLineFloats / 2) + 1;
    Prefetcher prefetcher;
    prefetcher.Start(steps, one, Prefetcher::Block{}, other);
    while (!prefetcher.done()) {
      const Prefetcher::Walk walk = prefetcher.Take(draw(1, 100));
      for (int64_t i = 0; i < walk.steps; ++i)
        left.erase(LineOf(walk.at + i * walk.bytes));
      steps -= walk.steps;
    }
    EXPECT_TRUE(left.empty());
    EXPECT_GE(steps, 0);
  }
}

}  // namespace
}  // namespace singa::cpu
