// The thread that writes checkpoints, and that times the next one.

#ifndef SINGA_TRAIN_RECORD_BACKGROUND_WRITER_H_
#define SINGA_TRAIN_RECORD_BACKGROUND_WRITER_H_

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <exception>
#include <functional>
#include <mutex>
#include <thread>

namespace singa {

// Runs one task at a time, for one owning thread.
class BackgroundWriter {
 public:
  // The writer becomes due when a task fails, or when it has been idle for
  // `interval`, unless that is 0. Its thread then calls `alarm`, if there is
  // one. Throws RunError.
  BackgroundWriter(std::chrono::duration<double> interval,
                   std::function<void()> alarm);
  BackgroundWriter(const BackgroundWriter&) = delete;
  BackgroundWriter& operator=(const BackgroundWriter&) = delete;
  // Waits for the task to end.
  ~BackgroundWriter();

  // Runs `task` on the writer's thread. Call Await first.
  void Start(std::function<void()> task);
  // Sleeps until the task has ended, and throws what any task has thrown.
  void Await();
  // Throws what any task has thrown, without waiting.
  void RethrowWriteError();

  // Whether a task has failed or `interval` has passed. Cheap to call.
  [[nodiscard]] bool due() const { return due_; }

 private:
  void Run();
  void RunTask(std::unique_lock<std::mutex>& lock);
  void RaiseAlarm(std::unique_lock<std::mutex>& lock);

  std::chrono::duration<double> interval_;
  std::function<void()> alarm_;
  std::atomic<bool> due_ = false;
  std::mutex mutex_;  // Guards the next four members.
  std::condition_variable changed_;
  std::function<void()> task_;  // Set until the task has ended.
  std::exception_ptr failure_;
  bool closing_ = false;
  std::thread thread_;
};

}  // namespace singa

#endif  // SINGA_TRAIN_RECORD_BACKGROUND_WRITER_H_
