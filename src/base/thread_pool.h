// Persistent compute threads, which spin briefly and then sleep.

#ifndef SINGA_BASE_THREAD_POOL_H_
#define SINGA_BASE_THREAD_POOL_H_

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <mutex>
#include <thread>
#include <vector>

namespace singa {

// A pool is used by one thread at a time, which counts as one of its `threads`.
class ThreadPool {
 public:
  // Throws RunError if the system refuses a thread.
  explicit ThreadPool(int threads);
  ~ThreadPool();

  [[nodiscard]] int threads() const { return static_cast<int>(queues_.size()); }

  // Calls work(task, thread_index) for each task in [0, tasks), with denormals
  // flushed, and returns when all are done. Tasks that run at once have
  // different thread indices, all below min(tasks, threads()). `work` must not
  // throw or call Run.
  //
  // Each thread starts on its own range of neighbouring tasks, so that
  // successive calls find their data in the same core's cache, and then helps
  // the others.
  template <typename Work>
  void Run(int64_t tasks, const Work& work) {
    Dispatch(tasks, &work,
             [](const void* erased, int64_t task, int thread_index) {
               (*static_cast<const Work*>(erased))(task, thread_index);
             });
  }

 private:
  using Call = void (*)(const void* work, int64_t task, int thread_index);

  // Where threads wait for a condition on atomics.
  class Waiters {
   public:
    template <typename Condition>
    void Await(const Condition& condition);
    void Wake();

   private:
    std::atomic<int> sleepers_ = 0;
    std::mutex mutex_;
    std::condition_variable changed_;
  };

  // One thread's unclaimed tasks, in a cache line of their own.
  struct alignas(64) Queue {
    struct alignas(8) Tasks {
      int32_t begin = 0;
      int32_t end = 0;
    };

    // Takes a task, or returns -1 if there is none. The owner takes the first,
    // others the last.
    int64_t Claim(bool owner);

    std::atomic<Tasks> tasks;
  };

  void Dispatch(int64_t tasks, const void* work, Call call);
  void RunUnclaimed(int thread);
  void Help(int thread);
  void Stop();

  // The current Run's arguments. A thread reads them only while it holds a
  // claimed task, when they are stable.
  const void* work_ = nullptr;
  Call call_ = nullptr;
  int64_t tasks_ = 0;

  // Run waits for tasks, not threads, so a descheduled idle one delays nothing.
  std::atomic<int64_t> unfinished_ = 0;
  std::atomic<uint64_t> runs_ = 0;
  std::vector<Queue> queues_;
  std::atomic<bool> stopping_ = false;
  Waiters idle_helpers_;
  Waiters caller_;
  std::vector<std::jthread> helpers_;
};

}  // namespace singa

#endif  // SINGA_BASE_THREAD_POOL_H_
