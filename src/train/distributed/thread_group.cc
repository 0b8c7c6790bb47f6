#include "train/distributed/thread_group.h"

#include <fmt/core.h>

#include <system_error>
#include <utility>

#include "base/error.h"

namespace singa {

void ThreadGroup::Start(std::function<void()> work) {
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

void ThreadGroup::Fail() {
  try {
    throw;
  } catch (const Interrupted&) {
    return;  // Interrupted only follows from another error.
  } catch (...) {
    const std::lock_guard lock(mutex_);
    if (!failure_) failure_ = std::current_exception();
  }
  transport_.Interrupt();
}

std::exception_ptr ThreadGroup::failure() {
  const std::lock_guard lock(mutex_);
  return failure_;
}

void ThreadGroup::InterruptAndJoin() {
  transport_.Interrupt();
  threads_.clear();
}

}  // namespace singa
