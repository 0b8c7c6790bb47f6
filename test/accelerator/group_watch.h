// Whether a group of simulated GPUs moves on, as one process sees it.

#ifndef SINGA_TEST_ACCELERATOR_GROUP_WATCH_H_
#define SINGA_TEST_ACCELERATOR_GROUP_WATCH_H_

#include <fmt/core.h>

#include <atomic>
#include <chrono>
#include <cstdint>
#include <exception>
#include <functional>
#include <mutex>
#include <string>
#include <thread>

#include "accelerator/stream.h"
#include "base/lost_peer.h"

namespace singa::simulated {

// Thread-safe. Once it has failed, calls end at once and do nothing.
class GroupWatch {
 public:
  GroupWatch(std::chrono::milliseconds timeout, bool spans_processes)
      : timeout_(timeout), spans_processes_(spans_processes) {}

  // Blocks a member's stream until `poll` returns true or the group fails.
  void Run(const std::function<bool()>& poll) {
    try {
      while (!failed_ && !poll())
        std::this_thread::sleep_for(std::chrono::microseconds(100));
      ++calls_;
    } catch (const RunError& error) {
      Fail(error);
    }
  }

  // Waits for `event` on the host. Fails the group if a timeout passes in which
  // no call ends.
  void Await(const Event& event) {
    for (int64_t seen = calls_;
         event.wait_for(timeout_) == std::future_status::timeout;) {
      if (const int64_t now = calls_; std::exchange(seen, now) != now) continue;
      const std::string text =
          fmt::format("the simulated GPUs made no progress in {:g} s",
                      std::chrono::duration<double>(timeout_).count());
      spans_processes_ ? Fail(LostPeerError(text)) : Fail(RunError(text));
    }
  }

  void Fail(const auto& error) {
    const std::lock_guard lock(mutex_);
    if (!failed_) failure_ = std::make_exception_ptr(error);
    failed_ = true;
  }

  void ThrowIfFailed() const {
    if (failed_) std::rethrow_exception(failure_);
  }

 private:
  const std::chrono::milliseconds timeout_;
  const bool spans_processes_;
  std::atomic<int64_t> calls_ = 0;
  std::mutex mutex_;
  std::atomic<bool> failed_ = false;
  std::exception_ptr failure_;  // Constant once `failed_` is set.
};

}  // namespace singa::simulated

#endif  // SINGA_TEST_ACCELERATOR_GROUP_WATCH_H_
