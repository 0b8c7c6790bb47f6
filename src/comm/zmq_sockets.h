// The two ends of the way to a node, each around one ZeroMQ socket.

#ifndef SINGA_COMM_ZMQ_SOCKETS_H_
#define SINGA_COMM_ZMQ_SOCKETS_H_

#include <chrono>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <zmq.hpp>

#include "comm/authenticator.h"
#include "comm/envelope.h"
#include "comm/waiter.h"

namespace singa {

// Queue lengths in messages, for each pair of a sending process and a node.
inline constexpr int kSendQueueLength = 65536;
inline constexpr int kReceiveQueueLength = 256;

// Follows the envelope in its frame, where the payload stays in the sender's
// shared memory.
struct Loan {
  SharedMemory::Handle memory{};
  uint64_t offset = 0, size = 0;
};

// A node's receiving end. For one thread at a time. Throws zmq::error_t.
class Inbox {
 public:
  struct Frames {
    Envelope envelope;
    std::shared_ptr<zmq::message_t> payload;  // Null for an empty payload.
    Loan loan{};
  };

  Inbox(zmq::context_t& context, const Waiter& waiter);

  // Returns the endpoint, with the port that the system picked for port 0.
  std::string Bind(const std::string& endpoint);
  // Makes later binds accept only the clients that `authenticator` admits.
  void Guard(const Authenticator& authenticator) {
    authenticator.Guard(socket_);
  }
  // Skips whatever is not an envelope for `self` and one more frame.
  std::optional<Frames> Receive(const Addressee& self,
                                Transport::Clock::time_point deadline);

 private:
  bool TakeFrame(zmq::message_t& frame);

  const Waiter& waiter_;
  zmq::socket_t socket_;
  int descriptor_;
};

// How one process reaches a node.
struct Destination {
  std::string endpoint;  // Empty if messages are dropped.
  int generation = 0;
  // Set, along with the receiver's `key`, if the link is encrypted.
  const Authenticator* authenticator = nullptr;
  std::string key{};
  bool takes_loans = false;
};

// The sending end to a node, which the threads of a process share. Its socket
// is made on first use. Throws zmq::error_t.
class Outbox {
 public:
  Outbox(zmq::context_t& context, const Waiter& waiter,
         Destination destination);

  // Drops what is queued, and counts from 0 again. Thread-safe.
  void Redirect(Destination destination);
  // Numbers the envelope and queues it with the payload, or with the `loan` of
  // that. Returns false if there is no room within `patience`. Thread-safe.
  [[nodiscard]] bool Send(const Envelope& envelope, zmq::message_t payload,
                          const Loan& loan, std::chrono::milliseconds patience);
  // How long what is queued may delay the end of the context. By default 0.
  void Linger(std::chrono::milliseconds patience);

 private:
  void Open();
  bool PutFrame(zmq::message_t& frame, zmq::send_flags flags,
                Transport::Clock::time_point deadline);

  zmq::context_t& context_;
  const Waiter& waiter_;
  std::mutex mutex_;  // Guards the rest.
  Destination destination_;
  zmq::socket_t socket_;
  uint64_t sent_ = 0;
};

}  // namespace singa

#endif  // SINGA_COMM_ZMQ_SOCKETS_H_
