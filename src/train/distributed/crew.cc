#include "train/distributed/crew.h"

#include <fmt/core.h>

#include <system_error>
#include <utility>

#include "base/error.h"

namespace singa {

void Crew::Start(std::function<void()> work) {
  try {
    threads_.emplace_back([this, work = std::move(work)] {
      try {
        work();
      } catch (...) {
        Fail();
      }
    });
  } catch (const std::system_error& error) {
    throw RunError(
        fmt::format("cannot start thread {} of this process: {}; use fewer "
                    "workers and servers, or raise the limit (ulimit -u)",
                    threads_.size() + 1, error.what()));
  }
}

void Crew::Fail() {
  try {
    throw;
  } catch (const Interrupted&) {
    return;  // Only a consequence.
  } catch (...) {
    const std::lock_guard lock(mutex_);
    if (!failure_) failure_ = std::current_exception();
  }
  transport_.Interrupt();
}

std::exception_ptr Crew::failure() {
  const std::lock_guard lock(mutex_);
  return failure_;
}

void Crew::Dismiss() {
  transport_.Interrupt();
  threads_.clear();
}

}  // namespace singa
