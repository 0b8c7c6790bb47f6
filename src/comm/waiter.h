// Waiting on ZeroMQ's sockets, whatever signals come.

#ifndef SINGA_COMM_WAITER_H_
#define SINGA_COMM_WAITER_H_

#include <atomic>
#include <zmq.hpp>

#include "base/descriptor.h"
#include "comm/transport.h"

namespace singa {

// Repeats `call` on EINTR. A signal can cut short any call on a socket, even
// one that does not block.
auto RetryOnEintr(const auto& call) {
  while (true) {
    try {
      return call();
    } catch (const zmq::error_t& error) {
      if (error.num() != EINTR) throw;
    }
  }
}

// Where threads sleep, so that one call can wake them all. Thread-safe.
class Waiter {
 public:
  Waiter();

  void Interrupt();
  void ThrowIfInterrupted() const;
  // Sleeps until `descriptor` is readable, `deadline` comes or a signal does.
  // Returns false if the deadline had already passed. Throws Interrupted.
  [[nodiscard]] bool Wait(int descriptor,
                          Transport::Clock::time_point deadline) const;

 private:
  std::atomic<bool> interrupted_ = false;
  Descriptor event_;  // Readable for ever once interrupted.
};

}  // namespace singa

#endif  // SINGA_COMM_WAITER_H_
