#include "base/thread_pool.h"

#include <fmt/core.h>

#include <chrono>
#include <system_error>

#include "base/error.h"

#if defined(__x86_64__)
#include <xmmintrin.h>
#endif

namespace singa {
namespace {

#if defined(__x86_64__)
constexpr uint64_t kFlushDenormals = 0x8040;  // MXCSR's FTZ and DAZ.
uint64_t FloatMode() { return _mm_getcsr(); }
void SetFloatMode(uint64_t mode) { _mm_setcsr(static_cast<unsigned>(mode)); }
void Pause() { _mm_pause(); }
#elif defined(__aarch64__)
constexpr uint64_t kFlushDenormals = 1 << 24;  // FPCR's FZ.
uint64_t FloatMode() { return __builtin_aarch64_get_fpcr(); }
void SetFloatMode(uint64_t mode) {
  __builtin_aarch64_set_fpcr(static_cast<unsigned>(mode));
}
void Pause() { asm volatile("yield"); }
#else
constexpr uint64_t kFlushDenormals = 0;
uint64_t FloatMode() { return 0; }
void SetFloatMode(uint64_t /*mode*/) {}
void Pause() {}
#endif

// Arithmetic on denormals is many times slower, and the setting is per thread.
class DenormalsFlushed {
 public:
  DenormalsFlushed() { SetFloatMode(before_ | kFlushDenormals); }
  DenormalsFlushed(const DenormalsFlushed&) = delete;
  DenormalsFlushed& operator=(const DenormalsFlushed&) = delete;
  ~DenormalsFlushed() { SetFloatMode(before_); }

 private:
  uint64_t before_ = FloatMode();
};

}  // namespace

template <typename Condition>
void ThreadPool::Waiters::Await(const Condition& condition) {
  // Long enough to bridge the gaps within a step. Yielding between rounds lets
  // a busy thread have the core when threads outnumber cores.
  constexpr auto kSpinTime = std::chrono::microseconds(1000);
  constexpr int kSpinsPerYield = 200;
  const auto deadline = std::chrono::steady_clock::now() + kSpinTime;
  do {
    for (int spin = 0; spin < kSpinsPerYield; ++spin) {
      if (condition()) return;
      Pause();
    }
    std::this_thread::yield();
  } while (std::chrono::steady_clock::now() < deadline);

  std::unique_lock lock(mutex_);
  ++sleepers_;
  changed_.wait(lock, condition);
  --sleepers_;
}

void ThreadPool::Waiters::Wake() {
  if (sleepers_ == 0) return;
  const std::lock_guard lock(mutex_);
  changed_.notify_all();
}

int64_t ThreadPool::Queue::Claim(bool owner) {
  for (Tasks left = tasks; left.begin < left.end;) {
    const Tasks rest = owner ? Tasks{left.begin + 1, left.end}
                             : Tasks{left.begin, left.end - 1};
    if (tasks.compare_exchange_weak(left, rest))
      return owner ? left.begin : rest.end;
  }
  return -1;
}

ThreadPool::ThreadPool(int threads) : queues_(threads) {
  try {
    for (int thread = 1; thread < threads; ++thread) {
      helpers_.emplace_back([this, thread] { Help(thread); });
    }
  } catch (const std::system_error& error) {
    Stop();
    throw RunError(fmt::format(
        "Cannot start {} threads: {}. Set a lower `threads` in the job.",
        threads, error.what()));
  }
}

ThreadPool::~ThreadPool() { Stop(); }

void ThreadPool::Stop() {
  stopping_ = true;
  idle_helpers_.Wake();
  helpers_.clear();
}

void ThreadPool::Dispatch(int64_t tasks, const void* work, Call call) {
  const DenormalsFlushed flushed;
  if (tasks <= 1 || helpers_.empty()) {
    for (int64_t task = 0; task < tasks; ++task) call(work, task, 0);
    return;
  }
  work_ = work;
  call_ = call;
  tasks_ = tasks;
  unfinished_ = tasks;
  const auto first_of = [&](int thread) {
    return static_cast<int32_t>((tasks * thread + threads() - 1) / threads());
  };
  for (int thread = 0; thread < threads(); ++thread) {
    queues_[thread].tasks.store({first_of(thread), first_of(thread + 1)},
                                std::memory_order_release);
  }
  ++runs_;
  idle_helpers_.Wake();
  RunUnclaimed(0);
  caller_.Await([this] { return unfinished_ == 0; });
}

void ThreadPool::RunUnclaimed(int thread) {
  int64_t finished = 0;
  for (int turn = 0; turn < threads(); ++turn) {
    Queue& queue = queues_[(thread + turn) % threads()];
    for (int64_t task = 0; (task = queue.Claim(turn == 0)) >= 0; ++finished) {
      call_(work_, task, tasks_ < threads() ? static_cast<int>(task) : thread);
    }
  }
  if (finished > 0 && (unfinished_ -= finished) == 0) caller_.Wake();
}

void ThreadPool::Help(int thread) {
  const DenormalsFlushed flushed;
  for (uint64_t seen = 0; !stopping_;) {
    idle_helpers_.Await([&] { return runs_ != seen || stopping_; });
    seen = runs_;
    RunUnclaimed(thread);
  }
}

}  // namespace singa
