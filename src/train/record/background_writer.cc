#include "train/record/background_writer.h"

#include <fmt/core.h>

#include <algorithm>
#include <system_error>
#include <utility>

#include "base/error.h"

namespace singa {
namespace {

// A much longer wait would overflow the clock.
constexpr std::chrono::duration<double> kLongestInterval(1e9);

}  // namespace

BackgroundWriter::BackgroundWriter(std::chrono::duration<double> interval,
                                   std::function<void()> alarm)
    : interval_(std::min(interval, kLongestInterval)),
      alarm_(std::move(alarm)) {
  try {
    thread_ = std::thread([this] { Run(); });
  } catch (const std::system_error& error) {
    throw RunError(
        fmt::format("cannot start the thread that writes checkpoints: {}; set "
                    "a lower `threads`, or raise the limit (ulimit -u)",
                    error.what()));
  }
}

BackgroundWriter::~BackgroundWriter() {
  {
    const std::lock_guard lock(mutex_);
    closing_ = true;
  }
  changed_.notify_all();
  thread_.join();
}

void BackgroundWriter::Start(std::function<void()> task) {
  {
    const std::lock_guard lock(mutex_);
    task_ = std::move(task);
    due_ = false;
  }
  changed_.notify_all();
}

void BackgroundWriter::Await() {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [this] { return !task_; });
  if (failure_) std::rethrow_exception(failure_);
}

void BackgroundWriter::RethrowWriteError() {
  if (!due_) return;
  const std::lock_guard lock(mutex_);
  if (failure_) std::rethrow_exception(failure_);
}

void BackgroundWriter::Run() {
  const auto is_wanted = [this] { return task_ || closing_; };
  std::unique_lock lock(mutex_);
  while (true) {
    if (interval_.count() > 0 && !due_ &&
        !changed_.wait_for(lock, interval_, is_wanted))
      RaiseAlarm(lock);
    changed_.wait(lock, is_wanted);
    if (!task_) return;
    RunTask(lock);
    if (failure_) RaiseAlarm(lock);
  }
}

void BackgroundWriter::RunTask(std::unique_lock<std::mutex>& lock) {
  std::exception_ptr failure;
  lock.unlock();
  try {
    task_();
  } catch (...) {
    failure = std::current_exception();
  }
  lock.lock();
  failure_ = std::move(failure);
  task_ = nullptr;
  changed_.notify_all();
}

void BackgroundWriter::RaiseAlarm(std::unique_lock<std::mutex>& lock) {
  due_ = true;
  if (!alarm_) return;
  lock.unlock();
  try {
    alarm_();
  } catch (const std::exception&) {
    // Only a job that has failed cannot be reached, and that is ending anyway.
  }
  lock.lock();
}

}  // namespace singa
