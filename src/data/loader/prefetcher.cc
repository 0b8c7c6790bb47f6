#include "data/loader/prefetcher.h"

#include <utility>

namespace singa {

Prefetcher::Prefetcher(Fill fill)
    : fill_(std::move(fill)), thread_([this] { Work(); }) {}

Prefetcher::~Prefetcher() {
  {
    const std::lock_guard lock(mutex_);
    closing_ = true;
  }
  changed_.notify_all();
  thread_.join();
}

void Prefetcher::Start(BatchRequest request) {
  {
    const std::lock_guard lock(mutex_);
    request_ = request;
    started_ = true;
    busy_ = true;
  }
  changed_.notify_all();
}

bool Prefetcher::Take(BatchRequest request, BatchBuffer& buffer) {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [this] { return !busy_; });
  const std::exception_ptr failure = std::exchange(failure_, nullptr);
  if (!std::exchange(started_, false) || request_ != request) return false;
  if (failure) std::rethrow_exception(failure);
  std::swap(buffer, buffer_);
  return true;
}

void Prefetcher::Work() {
  std::unique_lock lock(mutex_);
  while (true) {
    changed_.wait(lock, [this] { return busy_ || closing_; });
    if (closing_) return;
    lock.unlock();
    try {
      fill_(request_, buffer_);
    } catch (...) {
      failure_ = std::current_exception();
    }
    lock.lock();
    busy_ = false;
    changed_.notify_all();
  }
}

}  // namespace singa
