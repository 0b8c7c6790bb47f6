// A job whose processes are all children of this one.

#ifndef SINGA_CLUSTER_FORKED_JOB_H_
#define SINGA_CLUSTER_FORKED_JOB_H_

#include "cluster/launch.h"

namespace singa {

// Starts the ranks, and starts them again when one is lost. Returns and throws
// as Launch does.
int RunForkedJob(const LaunchRequest& request, const RankMain& rank_main);

}  // namespace singa

#endif  // SINGA_CLUSTER_FORKED_JOB_H_
