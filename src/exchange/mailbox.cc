#include "exchange/mailbox.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "base/error.h"

namespace singa {
namespace {

Header HeaderOf(NodeId from, const Subject& subject) {
  return {from, static_cast<int32_t>(subject.kind), subject.key,
          subject.number};
}

}  // namespace

Mailbox::Mailbox(const Network& network, NodeId node)
    : network_(network), node_(node) {
  network.activity.Set(node, Activity::kNothing);
}

void Mailbox::Send(NodeId to, const Subject& subject,
                   std::span<const std::byte> payload) {
  network_.transport.Send(to, HeaderOf(node_, subject), payload);
}

void Mailbox::SendZeroCopy(NodeId to, const Subject& subject,
                           std::span<const std::byte> payload) {
  network_.transport.SendZeroCopy(to, HeaderOf(node_, subject), payload);
}

bool Mailbox::UsesBfloat16(NodeId to) const {
  return nodes().topology().bfloat16_wire &&
         nodes().ranks()[to] != nodes().ranks()[node_];
}

void Mailbox::SendFloats(NodeId to, const Subject& subject,
                         std::span<const float> values,
                         std::span<float> residual) {
  if (!UsesBfloat16(to)) return Send(to, subject, std::as_bytes(values));
  rounded_.resize(values.size());
  // Each case has a loop of its own, so that both are vectorised.
  if (residual.empty()) {
    std::ranges::transform(values, rounded_.begin(),
                           [](float value) { return Bfloat16(value); });
  } else {
    for (size_t i = 0; i < values.size(); ++i) {
      const float exact = values[i] + residual[i];
      rounded_[i] = Bfloat16(exact);
      residual[i] = exact - float{rounded_[i]};
    }
  }
  Send(to, subject, std::as_bytes(std::span(rounded_)));
}

std::span<const float> Mailbox::Floats(const Message& message, size_t count,
                                       std::vector<float>& widened) const {
  if (!UsesBfloat16(message.header.from) ||
      message.payload.size() != count * sizeof(Bfloat16))
    return Values<float>(message, count);
  widened.resize(count);
  std::ranges::transform(message.As<Bfloat16>(), widened.begin(),
                         [](Bfloat16 value) { return float{value}; });
  return widened;
}

Message Mailbox::Await(std::optional<MessageKind> kind, NodeId from) {
  const Activity::Wait wait = WaitingFor(from);
  return Find(kind, from, Transport::Clock::time_point::max()).value();
}

Message Mailbox::Ask(std::span<const NodeId> nodes, const Subject& subject,
                     std::span<const std::byte> payload) {
  for (const NodeId node : nodes) Send(node, subject, payload);
  Message answer;
  for (const NodeId node : nodes) answer = Await(MessageKind::kServed, node);
  return answer;
}

std::optional<Message> Mailbox::Find(std::optional<MessageKind> kind,
                                     NodeId from,
                                     Transport::Clock::time_point deadline) {
  const auto wanted = [&](const Message& message) {
    return (!kind || KindOf(message) == kind) &&
           (from == Activity::kAnyone || message.header.from == from);
  };
  const auto deferred = std::ranges::find_if(deferred_, wanted);
  if (deferred != deferred_.end()) {
    Message message = std::move(*deferred);
    deferred_.erase(deferred);
    return message;
  }
  while (std::optional<Message> message =
             network_.transport.Receive(node_, deadline)) {
    if (wanted(*message)) return message;
    deferred_.push_back(std::move(*message));
  }
  return std::nullopt;
}

void Mailbox::RequireAlive() {
  if (std::optional<Message> message = network_.transport.Receive(node_, {}))
    deferred_.push_back(std::move(*message));
}

void Mailbox::Require(bool valid, const Message& message) const {
  if (valid) return;
  throw RunError(fmt::format(
      "{} got a message that does not fit this job from {} (kind {}, key {}, "
      "{} bytes); check that every host has the same singa, job file and data",
      nodes().Name(node_), nodes().Name(message.header.from),
      message.header.kind, message.header.key, message.payload.size()));
}

}  // namespace singa
