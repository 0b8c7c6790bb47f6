// cpu_limits prints, as one JSON line, the most float32 multiply-adds and
// memory traffic that this process's CPUs reach together.

#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <vector>

#include "base/resources.h"
#include "base/thread_pool.h"
#include "device/cpu/cpu_device.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu_limits.cc"
#include <hwy/foreach_target.h>

#include "device/cpu/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace singa::cpu::HWY_NAMESPACE {

// Runs multiply-adds on registers alone, and returns the operations done.
double MultiplyAndAdd(float* result) {
  constexpr int kRounds = 2'000'000;
  // Enough independent sums to hide their latency, within 16 registers.
  constexpr int kSums = 12;
  std::array<Vec, kSums> sums{};
  SINGA_UNROLL
  for (int i = 0; i < kSums; ++i) sums[i] = Splat(*result + i);
  const Vec factor = Splat(0.5F);
  const Vec term = Splat(*result + 1);
  for (int round = 0; round < kRounds; ++round) {
    SINGA_UNROLL
    for (int i = 0; i < kSums; ++i) sums[i] = hn::MulAdd(sums[i], factor, term);
  }
  SINGA_UNROLL
  for (int i = 1; i < kSums; ++i) sums[0] += sums[i];
  *result = SumLanes(sums[0]);
  return 2.0 * kRounds * kSums * kLanes;
}

// Adds `from` to `to`, as an update does, and returns the bytes read and
// written.
double AddArrays(const float* from, int64_t count, float* to) {
  for (int64_t i = 0; i < count; i += kLanes)
    StoreVec(LoadVec(to + i) + LoadVec(from + i), to + i);
  return 3.0 * count * sizeof(float);
}

}  // namespace singa::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace singa::cpu {
namespace {

HWY_EXPORT(MultiplyAndAdd);
HWY_EXPORT(AddArrays);

// The best rate, in billions a second, of what work(thread) counts. The trials
// last one second in all.
double BestRate(ThreadPool& pool, const auto& work) {
  using Clock = std::chrono::steady_clock;
  std::vector<double> amounts(pool.threads());
  double best = 0;
  for (const auto end = Clock::now() + std::chrono::seconds(1);
       Clock::now() < end;) {
    const auto start = Clock::now();
    pool.Run(pool.threads(),
             [&](int64_t thread, int) { amounts[thread] = work(thread); });
    const std::chrono::duration<double> taken = Clock::now() - start;
    best = std::max(best, amounts[0] * pool.threads() / taken.count() / 1e9);
  }
  return best;
}

void PrintLimits() {
  ThreadPool pool(GrantedCpus());
  std::vector<float> results(pool.threads());
  const double gflops = BestRate(pool, [&](int64_t thread) {
    results[thread] = 0;
    return HWY_DYNAMIC_DISPATCH(MultiplyAndAdd)(&results[thread]);
  });
  // 1 GiB in all, to be well beyond the caches.
  const int64_t count = (int64_t{1} << 27) / pool.threads() / 16 * 16;
  std::vector<float> arrays(2 * count * pool.threads());
  const double bandwidth = BestRate(pool, [&](int64_t thread) {
    float* mine = arrays.data() + 2 * count * thread;
    return HWY_DYNAMIC_DISPATCH(AddArrays)(mine, count, mine + count);
  });
  fmt::print(
      R"({{"instructions": "{}", "threads": {}, "gflops": {:.1f}, "gb_per_s": {:.1f}}})"
      "\n",
      CpuVectorInstructions(), pool.threads(), gflops, bandwidth);
}

}  // namespace
}  // namespace singa::cpu

int main() { singa::cpu::PrintLimits(); }
#endif
