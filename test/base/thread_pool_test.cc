#include "base/thread_pool.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cfloat>
#include <chrono>

namespace singa {
namespace {

TEST(ThreadPoolTest, RunsEachTaskOnceWithAnUnsharedThreadIndex) {
  constexpr int kThreads = 5;
  ThreadPool pool(kThreads);
  for (int round = 0; round < 500; ++round) {
    const int tasks = round % 13;
    std::vector<int> runs(tasks);
    std::vector<std::atomic<bool>> taken(std::min(tasks, kThreads));
    pool.Run(tasks, [&](int64_t task, int thread_index) {
      EXPECT_FALSE(taken.at(thread_index).exchange(true));
      ++runs[task];
      std::this_thread::yield();
      taken[thread_index] = false;
    });
    ASSERT_EQ(runs, std::vector<int>(tasks, 1));
  }
}

TEST(ThreadPoolTest, WakesHelpersThatFellAsleep) {
  ThreadPool pool(2);
  std::this_thread::sleep_for(std::chrono::milliseconds(20));
  std::atomic<int> started = 0;
  const auto deadline =
      std::chrono::steady_clock::now() + std::chrono::minutes(1);
  pool.Run(2, [&](int64_t, int) {
    ++started;
    while (started < 2 && std::chrono::steady_clock::now() < deadline)
      std::this_thread::yield();
    EXPECT_EQ(started, 2);
  });
}

TEST(ThreadPoolTest, FlushesDenormalsOnlyInTasks) {
  const volatile float smallest = FLT_MIN;
  ThreadPool pool(2);
  std::vector<float> halves(8, 1);
  pool.Run(8, [&](int64_t task, int) { halves[task] = smallest / 2; });
  EXPECT_EQ(halves, std::vector<float>(8, 0));
  EXPECT_GT(smallest / 2, 0);
}

}  // namespace
}  // namespace singa
