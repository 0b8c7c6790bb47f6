// The layout of an elastic job, which follows its hosts.

#ifndef SINGA_CONFIG_ELASTIC_H_
#define SINGA_CONFIG_ELASTIC_H_

#include "config/job.h"
#include "config/topology.h"

namespace singa {

// Throws InputError if the job is elastic, but cannot shrink and grow from the
// layout that is `written`.
void RequireElastic(const Job& job, const Topology& written);

// The job's `cluster`, with the counts that its elastic_size() calls for. One
// group gets that many processes. Several groups become max_worker_groups, of
// which only those run that the hosts have room for.
ClusterProto SizedCluster(const Job& job);

}  // namespace singa

#endif  // SINGA_CONFIG_ELASTIC_H_
