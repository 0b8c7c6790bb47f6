#include "train/distributed/absences.h"

#include <string>
#include <utility>

namespace singa {

Absences::Absences(Mailbox& mailbox, std::vector<int> teams,
                   std::function<void(int rank)> brief)
    : mailbox_(mailbox), team_of_(std::move(teams)), brief_(std::move(brief)) {}

std::optional<Absences::News> Absences::OnMessage(const Message& message) {
  const MessageKind kind = KindOf(message);
  if (kind != MessageKind::kLost && kind != MessageKind::kRejoin &&
      kind != MessageKind::kPrepared)
    return std::nullopt;
  const Header& header = message.header;
  const int64_t key = kind == MessageKind::kLost
                          ? header.key
                          : mailbox_.nodes().ranks()[header.from];
  mailbox_.Require(key > 0 && key < std::ssize(team_of_) && team_of_[key] != 0,
                   message);
  const auto rank = static_cast<int>(key);
  const int id = team_of_[rank];
  Team& team = teams_[id];
  News news;
  if (kind == MessageKind::kLost) {
    news.gone = Dismiss(id);
  } else if (kind == MessageKind::kRejoin && header.number >= team.generation) {
    if (header.number > team.generation) news.gone = Dismiss(id);
    team.generation = header.number;
    mailbox_.routes().Readmit(rank, std::string(TextOf(message)));
    TellServers({MessageKind::kRejoin, rank}, message.payload);
    brief_(rank);
  } else if (header.number == team.generation) {
    mailbox_.Send(header.from, {MessageKind::kStarted});
    if (++team.prepared == std::ssize(RanksOf(id))) news.back = GroupsOf(id);
  }
  return news;
}

std::set<int> Absences::Dismiss(int team) {
  teams_[team].prepared = 0;
  for (const int rank : RanksOf(team)) {
    mailbox_.routes().Drop(rank);
    TellServers({MessageKind::kLost, rank});
  }
  return GroupsOf(team);
}

void Absences::TellServers(const Subject& subject,
                           std::span<const std::byte> payload) {
  const NodeMap& nodes = mailbox_.nodes();
  const NodeId first = nodes.Server({0, 0});
  const NodeId end = first + nodes.topology().servers();
  for (NodeId server = first; server < end; ++server)
    mailbox_.Send(server, subject, payload);
  for (NodeId server = first; server < end; ++server)
    mailbox_.Await(MessageKind::kServed, server);
}

std::vector<int> Absences::RanksOf(int team) const {
  std::vector<int> ranks;
  for (int rank = team; rank < std::ssize(team_of_) && team_of_[rank] == team;
       ++rank)
    ranks.push_back(rank);
  return ranks;
}

std::set<int> Absences::GroupsOf(int team) const {
  std::set<int> groups;
  for (const MemberId worker : mailbox_.nodes().WorkersOf(team))
    groups.insert(worker.group);
  return groups;
}

}  // namespace singa
