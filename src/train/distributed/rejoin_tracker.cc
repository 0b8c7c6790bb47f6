#include "train/distributed/rejoin_tracker.h"

#include <string>
#include <utility>

namespace singa {

RejoinTracker::RejoinTracker(Mailbox& mailbox, const Membership& membership,
                             std::function<void(int rank)> send_manifest)
    : mailbox_(mailbox),
      restart_group_of_(membership.info().restart_groups().begin(),
                        membership.info().restart_groups().end()),
      send_manifest_(std::move(send_manifest)) {
  for (const int id : restart_group_of_) {
    if (id != 0 && mailbox.transport().IsAway(id) &&
        membership.info().elastic_size() > 0)
      absent_.merge(GroupsOf(id));
  }
}

std::optional<RejoinTracker::News> RejoinTracker::OnMessage(
    const Message& message) {
  const MessageKind kind = KindOf(message);
  if (kind != MessageKind::kLost && kind != MessageKind::kRejoin &&
      kind != MessageKind::kPrepared)
    return std::nullopt;
  const Header& header = message.header;
  const int64_t key = kind == MessageKind::kLost
                          ? header.key
                          : mailbox_.nodes().ranks()[header.from];
  mailbox_.Require(key > 0 && key < std::ssize(restart_group_of_) &&
                       restart_group_of_[key] != 0,
                   message);
  const auto rank = static_cast<int>(key);
  const int id = restart_group_of_[rank];
  RestartGroup& restart_group = restart_groups_[id];
  News news;
  if (kind == MessageKind::kLost) {
    // A process that has left may have been replaced already.
    if (header.number >= restart_group.generation)
      news.gone = DropRestartGroup(id);
  } else if (kind == MessageKind::kRejoin &&
             header.number >= restart_group.generation) {
    if (header.number > restart_group.generation)
      news.gone = DropRestartGroup(id);
    restart_group.generation = header.number;
    mailbox_.transport().Readmit(rank, std::string(TextOf(message)));
    TellServers({MessageKind::kRejoin, rank}, message.payload);
    send_manifest_(rank);
  } else if (header.number == restart_group.generation) {
    mailbox_.Send(header.from, {MessageKind::kStarted});
    if (++restart_group.prepared == std::ssize(RanksOf(id)))
      news.back = GroupsOf(id);
  }
  return news;
}

std::set<int> RejoinTracker::DropRestartGroup(int restart_group) {
  restart_groups_[restart_group].prepared = 0;
  for (const int rank : RanksOf(restart_group)) {
    mailbox_.transport().Drop(rank);
    TellServers({MessageKind::kLost, rank});
  }
  return GroupsOf(restart_group);
}

void RejoinTracker::TellServers(const Subject& subject,
                                std::span<const std::byte> payload) {
  const NodeMap& nodes = mailbox_.nodes();
  const NodeId first = nodes.Server({0, 0});
  const NodeId end = first + nodes.topology().servers();
  for (NodeId server = first; server < end; ++server)
    mailbox_.Send(server, subject, payload);
  for (NodeId server = first; server < end; ++server)
    mailbox_.Await(MessageKind::kServed, server);
}

std::vector<int> RejoinTracker::RanksOf(int restart_group) const {
  std::vector<int> ranks;
  for (int rank = restart_group; rank < std::ssize(restart_group_of_) &&
                                 restart_group_of_[rank] == restart_group;
       ++rank)
    ranks.push_back(rank);
  return ranks;
}

std::set<int> RejoinTracker::GroupsOf(int restart_group) const {
  std::set<int> groups;
  for (const MemberId worker : mailbox_.nodes().WorkersOf(restart_group))
    groups.insert(worker.group);
  return groups;
}

}  // namespace singa
