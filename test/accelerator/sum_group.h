// Where the streams of several simulated GPUs meet to add up their values.

#ifndef SINGA_TEST_ACCELERATOR_SUM_GROUP_H_
#define SINGA_TEST_ACCELERATOR_SUM_GROUP_H_

#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <mutex>
#include <span>
#include <string>
#include <vector>

#include "accelerator/stream.h"
#include "base/error.h"

namespace singa::simulated {

// Thread-safe. Once it has failed, sums end at once and add nothing.
class SumGroup {
 public:
  SumGroup(size_t members, std::chrono::milliseconds timeout)
      : timeout_(timeout), terms_(members) {}

  [[nodiscard]] size_t size() const { return terms_.size(); }

  // All-reduces `values`, on a member's stream. Returns when every member has
  // the sum.
  template <typename T>
  void Sum(size_t member, std::span<T> values) {
    std::unique_lock lock(mutex_);
    if (!failure_.empty()) return;
    terms_[member] = std::as_writable_bytes(values);
    if (++arrived_ < size()) {
      const int64_t round = rounds_;
      changed_.wait(lock, [&] { return rounds_ > round || !failure_.empty(); });
      return;
    }
    std::vector<T> sum(values.size());
    for (const std::span<std::byte> term : terms_) {
      if (term.size() != values.size_bytes())
        return FailLocked("the simulated GPUs disagree about a sum");
      for (size_t i = 0; i < sum.size(); ++i)
        sum[i] += reinterpret_cast<const T*>(term.data())[i];
    }
    for (const std::span<std::byte> term : terms_)
      std::copy(sum.begin(), sum.end(), reinterpret_cast<T*>(term.data()));
    arrived_ = 0;
    ++rounds_;
    changed_.notify_all();
  }

  // Blocks a member's stream, in place of a sum, until the group fails.
  void Hang() {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return !failure_.empty(); });
  }

  // Waits for `event` on the host. Fails the group if a timeout passes in which
  // no sum ends.
  void Await(const Event& event) {
    for (int64_t seen = rounds();
         event.wait_for(timeout_) == std::future_status::timeout;) {
      if (const int64_t now = rounds(); std::exchange(seen, now) == now)
        Fail(fmt::format("the simulated GPUs made no progress in {:g} s",
                         std::chrono::duration<double>(timeout_).count()));
    }
  }

  void Fail(const std::string& reason) {
    const std::lock_guard lock(mutex_);
    FailLocked(reason);
  }

  void ThrowIfFailed() {
    const std::lock_guard lock(mutex_);
    if (!failure_.empty()) throw RunError(failure_);
  }

 private:
  int64_t rounds() {
    const std::lock_guard lock(mutex_);
    return rounds_;
  }

  void FailLocked(const std::string& reason) {
    if (failure_.empty()) failure_ = reason;
    changed_.notify_all();
  }

  const std::chrono::milliseconds timeout_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::vector<std::span<std::byte>> terms_;  // By member.
  size_t arrived_ = 0;
  int64_t rounds_ = 0;
  std::string failure_;
};

}  // namespace singa::simulated

#endif  // SINGA_TEST_ACCELERATOR_SUM_GROUP_H_
