// What forked children leave for their parent, in memory that they share.

#ifndef SINGA_CLUSTER_OUTCOME_H_
#define SINGA_CLUSTER_OUTCOME_H_

#include <array>
#include <atomic>
#include <exception>
#include <memory>

namespace singa {

struct Outcome {
  enum class Error { kNone, kInput, kRun, kLostPeer, kMemory };

  // Records `failure`. Only the first error is kept: the others follow from it.
  void Fail(const std::exception_ptr& failure) noexcept;
  // Throws the recorded error, if there is one.
  void ThrowError() const;

  std::atomic<bool> started = false;
  std::atomic<int64_t> run = 0, data = 0;  // A RunIdentity.
  std::atomic<int> stop_signal = 0;
  std::atomic<bool> failed = false;
  std::atomic<Error> error = Error::kNone;  // Set once `text` is whole.
  std::array<char, 1 << 16> text{};
};

using SharedOutcome = std::unique_ptr<Outcome, void (*)(Outcome*)>;
SharedOutcome MakeSharedOutcome();

}  // namespace singa

#endif  // SINGA_CLUSTER_OUTCOME_H_
