// One node's end of the transport.

#ifndef SINGA_EXCHANGE_MAILBOX_H_
#define SINGA_EXCHANGE_MAILBOX_H_

#include <cstdint>
#include <deque>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "comm/transport.h"
#include "exchange/activity.h"
#include "exchange/node_map.h"
#include "exchange/protocol.h"
#include "tensor/bfloat16.h"

namespace singa {

// What the nodes of a process share.
struct Network {
  const NodeMap& nodes;
  Transport& transport;
  Activity& activity;
};

// A Header without its sender.
struct Subject {
  MessageKind kind{};
  int64_t key = 0;
  int64_t number = 0;
};

inline MessageKind KindOf(const Message& message) {
  return static_cast<MessageKind>(message.header.kind);
}
inline std::string_view TextOf(const Message& message) {
  return {message.As<char>().data(), message.payload.size()};
}
inline std::span<const std::byte> BytesOf(std::string_view text) {
  return std::as_bytes(std::span(text));
}

// A node's mailbox, for one thread. Its waits end as Activity describes, by
// throwing Interrupted.
class Mailbox {
 public:
  Mailbox(const Network& network, NodeId node);

  [[nodiscard]] const NodeMap& nodes() const { return network_.nodes; }
  [[nodiscard]] Transport& transport() const { return network_.transport; }

  // Send and SendZeroCopy are as in Transport, with this node as the sender.
  void Send(NodeId to, const Subject& subject,
            std::span<const std::byte> payload = {});
  void SendZeroCopy(NodeId to, const Subject& subject,
                    std::span<const std::byte> payload);

  // Whether values that may be rounded go to `to` as bfloat16.
  [[nodiscard]] bool UsesBfloat16(NodeId to) const;
  // Sends values that may be rounded. With `residual`, rounding has error
  // feedback: that is added first, and then holds what was dropped.
  void SendFloats(NodeId to, const Subject& subject,
                  std::span<const float> values,
                  std::span<float> residual = {});

  // Waits for the next message of any kind, from any node.
  Message Next() { return Await(std::nullopt, Activity::kAnyone); }
  // Waits for the next message from one node, of one kind if that is given.
  // Other messages are kept for later.
  Message Await(std::optional<MessageKind> kind, NodeId from);
  // Sends one message to each of `nodes`, awaits their kServed and returns the
  // last.
  Message Ask(std::span<const NodeId> nodes, const Subject& subject,
              std::span<const std::byte> payload = {});
  // Takes the next message of one kind from one node, without waiting.
  std::optional<Message> Poll(MessageKind kind, NodeId from) {
    return Find(kind, from, {});
  }

  // Throws Interrupted if a wait would, but does not block.
  void RequireAlive();

  // Marks this node as waiting, for a wait outside the mailbox.
  [[nodiscard]] Activity::Wait WaitingFor(NodeId awaited) {
    return {network_.activity, node_, awaited};
  }
  // Says that this node has no more to do.
  void Retire() { network_.activity.Set(node_, Activity::kAnyone); }

  // The values of a payload. Throws RunError unless there are `count`.
  template <typename T>
  [[nodiscard]] std::span<const T> Values(const Message& message,
                                          size_t count) const {
    Require(message.payload.size() == count * sizeof(T), message);
    return message.As<T>();
  }
  // Like Values, for floats. Rounded ones are widened into `widened`.
  [[nodiscard]] std::span<const float> Floats(
      const Message& message, size_t count, std::vector<float>& widened) const;
  // Throws RunError, naming the sender, unless `valid`.
  void Require(bool valid, const Message& message) const;

 private:
  std::optional<Message> Find(std::optional<MessageKind> kind, NodeId from,
                              Transport::Clock::time_point deadline);

  Network network_;
  NodeId node_;
  std::deque<Message> deferred_;
  std::vector<Bfloat16> rounded_;
};

}  // namespace singa

#endif  // SINGA_EXCHANGE_MAILBOX_H_
