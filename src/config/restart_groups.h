// Which processes a job can do without for a while.

#ifndef SINGA_CONFIG_RESTART_GROUPS_H_
#define SINGA_CONFIG_RESTART_GROUPS_H_

#include <vector>

#include "config/topology.h"

namespace singa {

// A restart group is the processes of whole worker groups that have neither a
// server nor rank 0's coordinator, so they can be restarted while the others
// train. For each rank, this gives the lowest rank of its restart group, or 0
// if it is in none.
std::vector<int> RestartGroups(const Topology& topology);

}  // namespace singa

#endif  // SINGA_CONFIG_RESTART_GROUPS_H_
