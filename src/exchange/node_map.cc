#include "exchange/node_map.h"

#include <fmt/core.h>

#include <utility>

namespace singa {

NodeMap::NodeMap(const Topology& topology) : topology_(topology) {
  const auto next = [&] { return static_cast<NodeId>(ranks_.size()); };
  for (int node = 0; node < 3 * topology.processes(); ++node)
    ranks_.push_back(node % topology.processes());

  first_worker_ = next();
  for (int worker = 0; worker < topology.workers(); ++worker)
    ranks_.push_back(worker / topology.workers_per_process);

  first_server_ = next();
  const int first_rank =
      topology.separate_servers ? topology.worker_processes() : 0;
  for (int server = 0; server < topology.servers(); ++server)
    ranks_.push_back(first_rank + server / topology.servers_per_process);

  first_replica_ = next();
  std::pair<int, int> last_owner{-1, -1};
  for (NodeId node = first_worker_; node < first_server_; ++node) {
    const int group = WorkerAt(node).group;
    const std::pair<int, int> owner{
        ranks_[node], topology.shared_weights ? ServerGroupOf(group) : group};
    if (std::exchange(last_owner, owner) != owner)
      ranks_.push_back(owner.first);
    replicas_.push_back(next() - 1);
  }
}

NodeId NodeMap::Worker(MemberId worker) const {
  return first_worker_ + worker.group * topology_.workers_per_group +
         worker.index;
}

NodeId NodeMap::Server(MemberId server) const {
  return first_server_ + server.group * topology_.servers_per_group +
         server.index;
}

NodeId NodeMap::Replica(MemberId worker) const {
  return replicas_.at(Worker(worker) - first_worker_);
}

MemberId NodeMap::WorkerAt(NodeId node) const {
  const int size = topology_.workers_per_group;
  return {(node - first_worker_) / size, (node - first_worker_) % size};
}

MemberId NodeMap::ServerAt(NodeId node) const {
  const int size = topology_.servers_per_group;
  return {(node - first_server_) / size, (node - first_server_) % size};
}

int NodeMap::ServerGroupOf(int worker_group) const {
  if (topology_.server_groups == 0) return 0;
  return worker_group / (topology_.worker_groups / topology_.server_groups);
}

std::vector<MemberId> NodeMap::WorkersOf(int rank) const {
  std::vector<MemberId> workers;
  for (NodeId node = first_worker_; node < first_server_; ++node) {
    if (ranks_[node] == rank) workers.push_back(WorkerAt(node));
  }
  return workers;
}

std::vector<MemberId> NodeMap::ServersOf(int rank) const {
  std::vector<MemberId> servers;
  for (NodeId node = first_server_; node < first_replica_; ++node) {
    if (ranks_[node] == rank) servers.push_back(ServerAt(node));
  }
  return servers;
}

std::string NodeMap::Name(NodeId node) const {
  if (node < first_worker_ || node >= first_replica_)
    return fmt::format("rank {}", ranks_.at(node));
  const bool is_worker = node < first_server_;
  const MemberId member = is_worker ? WorkerAt(node) : ServerAt(node);
  return fmt::format("{} {} of group {} (rank {})",
                     is_worker ? "worker" : "server", member.index,
                     member.group, ranks_[node]);
}

}  // namespace singa
