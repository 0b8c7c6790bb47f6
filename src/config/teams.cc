#include "config/teams.h"

namespace singa {

std::vector<int> Teams(const Topology& topology) {
  const int size = topology.workers_per_group / topology.workers_together();
  const int needed =
      topology.separate_servers ? 1 : topology.server_processes();
  std::vector<int> teams(topology.processes());
  for (int rank = 0; rank < topology.worker_processes(); ++rank) {
    const int first = rank / size * size;
    if (first >= needed) teams[rank] = first;
  }
  return teams;
}

}  // namespace singa
