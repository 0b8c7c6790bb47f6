// What changes for a job when mpirun or srun starts its ranks.

#ifndef SINGA_TRAIN_DISTRIBUTED_LAUNCHED_JOB_H_
#define SINGA_TRAIN_DISTRIBUTED_LAUNCHED_JOB_H_

#include "cluster/membership.h"
#include "config/job.h"
#include "config/topology.h"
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

// As MakeTopology, but under MPI a group with a worker in each rank is sharded.
Topology TopologyOfRanks(const Job& job, Membership& membership);

}  // namespace singa

#endif  // SINGA_TRAIN_DISTRIBUTED_LAUNCHED_JOB_H_
