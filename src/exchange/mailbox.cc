#include "exchange/mailbox.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "exchange/bfloat16.h"

namespace singa {
namespace {

constexpr auto kNever = Transport::Clock::time_point::max();

Header HeaderOf(NodeId from, const Subject& subject) {
  return {from, static_cast<int32_t>(subject.kind), subject.key,
          subject.number};
}

}  // namespace

Mailbox::Mailbox(const Network& network, NodeId node)
    : network_(network), node_(node) {
  network.activity.Set(node, Activity::kNothing);
}

Rerouter& Mailbox::routes() const {
  if (network_.routes == nullptr)
    throw RunError(
        "a rank cannot rejoin over this transport; run the job again with "
        "-resume");
  return *network_.routes;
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
  if (residual.empty()) {
    RoundToBfloat16(values, rounded_);
  } else {
    RoundWithFeedback(values, residual, rounded_);
  }
  Send(to, subject, std::as_bytes(std::span(rounded_)));
}

std::span<const float> Mailbox::Floats(const Message& message, size_t count,
                                       std::vector<float>& widened) const {
  if (!UsesBfloat16(message.header.from) ||
      message.payload.size() != count * sizeof(uint16_t))
    return Values<float>(message, count);
  widened.resize(count);
  WidenBfloat16(message.As<uint16_t>(), widened);
  return widened;
}

Message Mailbox::Next() {
  if (deferred_.empty()) {
    const Activity::Wait wait = WaitingFor(Activity::kAnyone);
    return network_.transport.Receive(node_, kNever).value();
  }
  Message message = std::move(deferred_.front());
  deferred_.pop_front();
  return message;
}

Message Mailbox::Await(MessageKind kind, NodeId from) {
  const Activity::Wait wait = WaitingFor(from);
  return Find(kind, from, kNever).value();
}

Message Mailbox::Await(NodeId from) {
  const Activity::Wait wait = WaitingFor(from);
  return Find(std::nullopt, from, kNever).value();
}

std::optional<Message> Mailbox::Poll(MessageKind kind, NodeId from) {
  return Find(kind, from, {});
}

std::optional<Message> Mailbox::Find(std::optional<MessageKind> kind,
                                     NodeId from,
                                     Transport::Clock::time_point deadline) {
  const auto wanted = [&](const Message& message) {
    return (!kind || KindOf(message) == kind) && message.header.from == from;
  };
  const auto deferred =
      std::find_if(deferred_.begin(), deferred_.end(), wanted);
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
