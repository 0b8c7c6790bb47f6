#include "cluster/supervised_member.h"

#include "base/deadline.h"
#include "base/lost_peer.h"
#include "cluster/failure.h"

namespace singa {
namespace {

// A supervisor that lives answers long before.
constexpr std::chrono::minutes kTimeToAnswer(10);

}  // namespace

SupervisedMember::SupervisedMember(int socket, ErrorHandler give_up)
    : Membership({}, std::move(give_up)),
      link_(Descriptor(socket), Descriptor(dup(socket))) {
  wire::Event hello;
  hello.set_hello(true);
  link_.Send(hello);
  info_ = Await(kTimeToAnswer).start();
}

std::vector<std::string> SupervisedMember::Meet(
    const std::string& card, std::chrono::milliseconds timeout) {
  wire::Event event;
  event.set_card(card);
  Tell(event);
  const wire::Command answer = Await(timeout + kTimeToAnswer);
  return {answer.cards().cards().begin(), answer.cards().cards().end()};
}

std::optional<int> SupervisedMember::Departure(int rank) {
  Next({});
  const auto found = departures_.find(rank);
  return found == departures_.end() ? std::nullopt
                                    : std::optional(found->second);
}

void SupervisedMember::Tell(const wire::Event& event) {
  const std::lock_guard lock(mutex_);
  link_.Send(event);
}

bool SupervisedMember::Report(const std::exception_ptr& error) {
  wire::Event event;
  *event.mutable_failure() = FailureOf(error);
  const std::lock_guard lock(mutex_);
  link_.Send(event);
  return !link_.is_broken();
}

std::optional<wire::Command> SupervisedMember::Next(
    std::chrono::milliseconds patience) {
  const Deadline deadline = DeadlineIn(patience);
  const std::lock_guard lock(mutex_);
  while (true) {
    for (wire::Command command; link_.Receive(command);) {
      if (!command.has_departure()) return command;
      departures_[command.departure().rank()] =
          command.departure().generation();
    }
    if (link_.is_closed() || DeadlineIn({}) >= deadline) return std::nullopt;
    std::vector<pollfd> watched;
    link_.AddTo(watched);
    Poll(watched, std::chrono::seconds(1));
  }
}

wire::Command SupervisedMember::Await(std::chrono::milliseconds patience) {
  if (std::optional<wire::Command> command = Next(patience)) return *command;
  throw LostPeerError(
      "the process that has started this rank does not answer; see its "
      "messages");
}

}  // namespace singa
