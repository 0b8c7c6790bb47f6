// Carries a request to stop from a signal handler to the step loop.

#ifndef SINGA_TRAIN_SUPPORT_STOP_SIGNAL_H_
#define SINGA_TRAIN_SUPPORT_STOP_SIGNAL_H_

#include <atomic>

namespace singa {

// Lock-free, so that a handler on any thread may use it.
class StopSignal {
 public:
  // From now on the process has work to lose, and someone polls received().
  void StartPolling() { polled_ = true; }
  // The signal's number, or 0.
  [[nodiscard]] int received() const { return number_; }

  // Records a signal. Returns false if nobody polls, in which case the caller
  // may just exit.
  bool Deliver(int number) {
    number_ = number;
    return polled_;
  }

 private:
  std::atomic<bool> polled_ = false;
  std::atomic<int> number_ = 0;
};

}  // namespace singa

#endif  // SINGA_TRAIN_SUPPORT_STOP_SIGNAL_H_
