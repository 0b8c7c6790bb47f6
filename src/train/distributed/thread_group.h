// The threads of one process, which fail together.

#ifndef SINGA_TRAIN_DISTRIBUTED_THREAD_GROUP_H_
#define SINGA_TRAIN_DISTRIBUTED_THREAD_GROUP_H_

#include <exception>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

#include "comm/transport.h"

namespace singa {

class ThreadGroup {
 public:
  // `transport` must outlive this.
  explicit ThreadGroup(Transport& transport) : transport_(transport) {}
  ThreadGroup(const ThreadGroup&) = delete;
  ThreadGroup& operator=(const ThreadGroup&) = delete;
  ~ThreadGroup() { InterruptAndJoin(); }

  // Runs `work` on a new thread. What it throws goes to Fail. Throws RunError.
  void Start(std::function<void()> work);

  // Keeps the first error that is not Interrupted, and interrupts the
  // transport. Call it in a catch block, on any thread.
  void Fail();
  [[nodiscard]] std::exception_ptr failure();

  // Interrupts the transport, and waits for the threads. Each ends when it next
  // waits for a message.
  void InterruptAndJoin();

 private:
  Transport& transport_;
  std::mutex mutex_;
  std::exception_ptr failure_;
  std::vector<std::jthread> threads_;
};

}  // namespace singa

#endif  // SINGA_TRAIN_DISTRIBUTED_THREAD_GROUP_H_
