// The nodes of a job, and the process that each is in.

#ifndef SINGA_EXCHANGE_NODE_MAP_H_
#define SINGA_EXCHANGE_NODE_MAP_H_

#include <string>
#include <vector>

#include "comm/transport.h"
#include "config/topology.h"

namespace singa {

// A worker or a parameter server.
struct MemberId {
  int group = 0;
  int index = 0;
};

class NodeMap {
 public:
  explicit NodeMap(const Topology& topology);

  [[nodiscard]] const Topology& topology() const { return topology_; }
  // The rank of each node.
  [[nodiscard]] const std::vector<int>& ranks() const { return ranks_; }

  // The node of a process's main thread. Rank 0's coordinates the job.
  static constexpr NodeId Main(int rank) { return rank; }
  [[nodiscard]] NodeId Monitor(int rank) const {
    return topology_.processes() + rank;
  }
  // The node through which copies of checkpoints pass.
  [[nodiscard]] NodeId Archive(int rank) const {
    return 2 * topology_.processes() + rank;
  }

  [[nodiscard]] NodeId Worker(MemberId worker) const;
  [[nodiscard]] NodeId Server(MemberId server) const;
  // The node of the copy of the weights that `worker` computes with.
  [[nodiscard]] NodeId Replica(MemberId worker) const;

  [[nodiscard]] MemberId WorkerAt(NodeId node) const;
  [[nodiscard]] int ServerGroupOf(int worker_group) const;
  [[nodiscard]] std::vector<MemberId> WorkersOf(int rank) const;
  [[nodiscard]] std::vector<MemberId> ServersOf(int rank) const;

  // A node's name for errors, such as "worker 1 of group 0 (rank 1)".
  [[nodiscard]] std::string Name(NodeId node) const;

 private:
  [[nodiscard]] MemberId ServerAt(NodeId node) const;

  Topology topology_;
  std::vector<int> ranks_;
  NodeId first_worker_ = 0, first_server_ = 0, first_replica_ = 0;
  std::vector<NodeId> replicas_;  // By worker, in node order.
};

}  // namespace singa

#endif  // SINGA_EXCHANGE_NODE_MAP_H_
