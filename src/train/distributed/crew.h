// The threads of one process, which fail together.

#ifndef SINGA_TRAIN_DISTRIBUTED_CREW_H_
#define SINGA_TRAIN_DISTRIBUTED_CREW_H_

#include <exception>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

#include "comm/transport.h"

namespace singa {

class Crew {
 public:
  // `transport` must outlive this.
  explicit Crew(Transport& transport) : transport_(transport) {}
  Crew(const Crew&) = delete;
  Crew& operator=(const Crew&) = delete;
  ~Crew() { Dismiss(); }

  // Runs `work` on a new thread. What it throws goes to Fail. Throws RunError.
  void Start(std::function<void()> work);

  // Keeps the first error that is not Interrupted, and interrupts the
  // transport. Call it in a catch block, on any thread.
  void Fail();
  [[nodiscard]] std::exception_ptr failure();

  // Interrupts the transport, and waits for the threads. Each ends when it next
  // waits for a message.
  void Dismiss();

 private:
  Transport& transport_;
  std::mutex mutex_;
  std::exception_ptr failure_;
  std::vector<std::jthread> threads_;
};

}  // namespace singa

#endif  // SINGA_TRAIN_DISTRIBUTED_CREW_H_
