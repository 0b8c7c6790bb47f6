// What changes for a job when mpirun or srun starts its ranks.

#ifndef SINGA_TRAIN_DISTRIBUTED_LAUNCHED_JOB_H_
#define SINGA_TRAIN_DISTRIBUTED_LAUNCHED_JOB_H_

#include "cluster/membership.h"
#include "comm/rank_collective.h"
#include "config/job.h"
#include "config/topology.h"
#include "train/distributed/job_manifest.h"
#include "train/support/log.h"

namespace singa {

struct Launcher;
class MpiProgressThread;

// Throws InputError if `launcher`, which may be null, has started another
// number of ranks than the job has, or if the job asks for MPI and gets none.
void RequireFittingLauncher(const Job& job, const Topology& topology,
                            const Launcher* launcher);
void WarnAboutLauncher(const Launcher* launcher, Log& log);

// MPI's progress thread, or null unless the job's messages travel over MPI.
MpiProgressThread* MpiOf(const Job& job, Membership& membership);

// As MakeTopology, but with a parameter server beside each worker if MPI's
// collectives suit the job.
Topology TopologyOfRanks(const Job& job, Membership& membership);

struct BucketTraffic {
  Buckets buckets;
  // The collectives that carry the buckets in place of messages, or null.
  RankCollective* collective = nullptr;
};
// `mpi` is the transport's collectives, or null if it has none.
BucketTraffic PlanTraffic(const Job& job, const Topology& topology,
                          const JobManifest& manifest, RankCollective* mpi);

}  // namespace singa

#endif  // SINGA_TRAIN_DISTRIBUTED_LAUNCHED_JOB_H_
