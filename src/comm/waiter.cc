#include "comm/waiter.h"

#include <poll.h>
#include <sys/eventfd.h>

namespace singa {

Waiter::Waiter() : event_(eventfd(0, EFD_CLOEXEC)) {
  if (!event_) throw zmq::error_t();
}

void Waiter::Interrupt() {
  interrupted_ = true;
  eventfd_write(event_.get(), 1);
}

void Waiter::ThrowIfInterrupted() const {
  if (interrupted_) throw Interrupted();
}

bool Waiter::Wait(int descriptor, Transport::Clock::time_point deadline) const {
  ThrowIfInterrupted();
  const auto now = Transport::Clock::now();
  if (deadline <= now) return false;
  const int64_t left = (deadline - now) / std::chrono::nanoseconds{1};
  const timespec timeout = {left / std::nano::den, left % std::nano::den};
  pollfd watched[] = {{descriptor, POLLIN, 0}, {event_.get(), POLLIN, 0}};
  if (ppoll(watched, std::size(watched), &timeout, nullptr) < 0 &&
      errno != EINTR) {
    throw zmq::error_t();
  }
  return true;
}

}  // namespace singa
