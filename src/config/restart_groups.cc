#include "config/restart_groups.h"

namespace singa {

std::vector<int> RestartGroups(const Topology& topology) {
  const int size = topology.workers_per_group / topology.workers_together();
  const int needed =
      topology.separate_servers ? 1 : topology.server_processes();
  std::vector<int> restart_groups(topology.processes());
  for (int rank = 0; rank < topology.worker_processes(); ++rank) {
    const int first = rank / size * size;
    if (first >= needed) restart_groups[rank] = first;
  }
  return restart_groups;
}

}  // namespace singa
