#include "data/io/byte_store.h"

#include <gtest/gtest.h>

#include <random>

namespace singa {
namespace {

TEST(ByteStoreTest, ASpilledStoreGivesTheSameValuesInAnyOrder) {
  constexpr int64_t kCount = 20000;
  ByteStore store(/*memory_limit=*/100);
  for (int64_t value = 0; value < kCount; ++value) store.AppendValue(value);
  store.Finish();
  ASSERT_FALSE(store.in_memory());

  std::mt19937 random(1);
  for (const int64_t stride : {1, 3, 64, 65, 5000}) {
    int64_t index = 0;
    for (int read = 0; read < 2 * kCount / stride; ++read) {
      ASSERT_EQ(store.ValueAt<int64_t>(index), index);
      index = (index + (random() % 1000 == 0 ? kCount - 7 : stride)) % kCount;
    }
  }
}

}  // namespace
}  // namespace singa
