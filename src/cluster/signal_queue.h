// Signals as events of a poll loop.

#ifndef SINGA_CLUSTER_SIGNAL_QUEUE_H_
#define SINGA_CLUSTER_SIGNAL_QUEUE_H_

#include <poll.h>
#include <sys/signalfd.h>

#include <csignal>

#include "base/descriptor.h"
#include "base/stop_signals.h"
#include "cluster/process_record.h"

namespace singa {

// While it lives, this thread and those that it starts hold back the signals
// that a parent of ranks has to handle.
class SignalQueue {
 public:
  SignalQueue() {
    sigset_t held;
    sigemptyset(&held);
    for (const int number : {SIGCHLD, SIGPIPE, kNoRestartSignal})
      sigaddset(&held, number);
    for (const int number : kStopSignals) {
      struct sigaction action {};
      sigaction(number, nullptr, &action);
      if (action.sa_handler != SIG_IGN) sigaddset(&held, number);
    }
    pthread_sigmask(SIG_BLOCK, &held, &old_mask_);
    queue_ = Descriptor(signalfd(-1, &held, SFD_NONBLOCK | SFD_CLOEXEC));
    // If SIGCHLD were inherited as ignored, no child could be waited for.
    const struct sigaction default_action {};
    sigaction(SIGCHLD, &default_action, &old_child_action_);
  }
  SignalQueue(const SignalQueue&) = delete;
  SignalQueue& operator=(const SignalQueue&) = delete;
  ~SignalQueue() {
    while (Take() != 0) continue;
    sigaction(SIGCHLD, &old_child_action_, nullptr);
    Release();
  }

  // The next signal, or 0 if none has come.
  [[nodiscard]] int Take() const {
    signalfd_siginfo info{};
    return read(queue_.get(), &info, sizeof(info)) > 0
               ? static_cast<int>(info.ssi_signo)
               : 0;
  }
  [[nodiscard]] pollfd watched() const { return {queue_.get(), POLLIN, 0}; }
  // Lets signals through again, as a new child must.
  void Release() const { pthread_sigmask(SIG_SETMASK, &old_mask_, nullptr); }

 private:
  sigset_t old_mask_{};
  struct sigaction old_child_action_ {};
  Descriptor queue_;
};

}  // namespace singa

#endif  // SINGA_CLUSTER_SIGNAL_QUEUE_H_
