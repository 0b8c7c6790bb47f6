#include "cluster/placement.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/lost_peer.h"

namespace singa {

Placement::Placement(JobShape shape, std::vector<std::string> lines)
    : shape_(std::move(shape)),
      lines_(std::move(lines)),
      hosts_(shape_.restart_groups.size()) {
  for (int rank = 0; rank < (is_elastic() ? 1 : size()); ++rank) {
    hosts_[rank] = lines_[rank % lines_.size()];
    if (rank < shape_.worker_ranks) with_data_.insert(hosts_[rank]);
  }
}

std::vector<int> Placement::RanksOf(int restart_group) const {
  std::vector<int> ranks;
  for (int rank = restart_group; rank < size(); ++rank) {
    if (restart_group == 0 || shape_.restart_groups[rank] == restart_group)
      ranks.push_back(rank);
  }
  return ranks;
}

std::set<std::string> Placement::WantedHosts() const {
  std::set<std::string> hosts(hosts_.begin(), hosts_.end());
  if (is_elastic()) hosts.insert(lines_.begin(), lines_.end());
  hosts.erase("");
  return hosts;
}

void Placement::SetUsable(const std::string& host, bool is_usable) {
  usable_.erase(host);
  if (is_usable) usable_.insert(host);
}

std::map<std::string, int> Placement::Room() const {
  std::map<std::string, int> room;
  for (const std::string& host : lines_) room[host] += shape_.ranks_per_line;
  room.try_emplace(hosts_[0], shape_.ranks_per_line);
  for (const std::string& host : hosts_) --room[host];
  std::erase_if(
      room, [&](const auto& each) { return !usable_.contains(each.first); });
  return room;
}

int Placement::TotalRoom() const {
  int total = 0;
  for (const auto& [host, room] : Room()) total += std::max(room, 0);
  return total;
}

std::string Placement::RoomiestHost(bool needs_data) const {
  const std::map<std::string, int> room = Room();
  std::vector<std::string> candidates = lines_;
  candidates.push_back(hosts_[0]);
  std::string best;
  for (const std::string& host : candidates) {
    if (room.contains(host) && (!needs_data || NeedsData(host)) &&
        (best.empty() || room.at(host) > room.at(best)))
      best = host;
  }
  return best;
}

void Placement::Resize() {
  hosts_.resize(1);
  while (TotalRoom() > 0) hosts_.push_back(RoomiestHost(true));
  shape_.restart_groups.assign(hosts_.size(), 0);
  shape_.worker_ranks = size();
}

void Placement::Place(int restart_group, const Warn& warn) {
  if (shape_.resizes) hosts_.resize(1);
  for (const int rank : RanksOf(restart_group)) {
    if (is_elastic() && shape_.restart_groups[rank] != 0) hosts_[rank].clear();
  }
  for (const int rank : RanksOf(restart_group)) {
    if (usable_.contains(hosts_[rank]) ||
        (is_elastic() && shape_.restart_groups[rank] != 0))
      continue;
    const std::string host = RoomiestHost(rank < shape_.worker_ranks);
    if (host.empty()) {
      throw LostPeerError(
          fmt::format("{} does not answer, and no other host can take rank {}",
                      hosts_[rank], rank));
    }
    if (!hosts_[rank].empty()) {
      warn(fmt::format("{} does not answer, so rank {} moves to {}",
                       hosts_[rank], rank, host));
    }
    hosts_[rank] = host;
  }
  if (shape_.resizes) Resize();
  for (const int group : RanksOf(restart_group)) {
    if (!hosts_[group].empty() || shape_.restart_groups[group] != group ||
        TotalRoom() < std::ssize(RanksOf(group)))
      continue;
    for (const int rank : RanksOf(group)) hosts_[rank] = RoomiestHost(true);
  }
}

bool Placement::IsOutdated() const {
  return shape_.resizes && std::ranges::any_of(Room(), [](const auto& each) {
           return each.second != 0;
         });
}

int Placement::SurplusGroup() const {
  if (!is_elastic()) return 0;
  const std::map<std::string, int> room = Room();
  for (int rank = size() - 1; rank > 0; --rank) {
    if (shape_.restart_groups[rank] != 0 && room.contains(hosts_[rank]) &&
        room.at(hosts_[rank]) < 0)
      return shape_.restart_groups[rank];
  }
  return 0;
}

int Placement::FittingGroup() const {
  const auto vacant = std::ranges::find(hosts_, "") - hosts_.begin();
  if (vacant == size()) return 0;
  const int group = shape_.restart_groups[vacant];
  return TotalRoom() >= std::ssize(RanksOf(group)) ? group : 0;
}

std::string Placement::IdleHost() const {
  const auto is_used = [&](const std::string& host) {
    return std::ranges::count(hosts_, host) > 0;
  };
  const auto idle = std::ranges::find_if_not(usable_, is_used);
  return !is_elastic() || is_used("") || idle == usable_.end() ? "" : *idle;
}

}  // namespace singa
