// What one process of a job holds, as plain data.

#ifndef SINGA_TRAIN_DISTRIBUTED_RANK_PLAN_H_
#define SINGA_TRAIN_DISTRIBUTED_RANK_PLAN_H_

#include <cstdint>
#include <vector>

#include "config/job.h"
#include "exchange/buckets.h"
#include "exchange/node_map.h"
#include "train/plan/memory_need.h"
#include "train/plan/run_plan.h"
#include "train/support/devices.h"

namespace singa {

struct RankPlan {
  struct WorkerPlan {
    MemberId id;
    int gpu = kCpu;
    RunPlan run;
    // The places in `workers` of the first that has the same device, whose
    // whole fixed arrays this one uses, and of the first that also has its
    // shards.
    size_t fixed_owner = 0, fixed_shards_owner = 0;
  };
  struct ServerPlan {
    MemberId id;
    int gpu = kCpu;
    // The replica whose memory the parameter server updates in place, or -1.
    NodeId replica = -1;
  };

  TrainingNets Nets();

  std::vector<WorkerPlan> workers;  // The workers that have work.
  std::vector<MemberId> idle_workers;
  std::vector<ServerPlan> servers;
};

// `whole` is the plan of one worker with the whole batch, or null in a process
// without workers. The first `workers` of each group have work.
RankPlan PlanRank(const Job& job, const NodeMap& nodes, int rank,
                  const RunPlan* whole, int workers, const Devices& devices);

// The memory that `plan` needs, including the data of `whole`. `is_local` says
// that the job is on one host and does not use MPI.
MemoryNeeds MeasureMemory(const Job& job, const NodeMap& nodes,
                          const RankPlan& plan, const RunPlan* whole,
                          const Buckets& buckets, const Devices& devices,
                          bool is_local);

// The copies of the momentum that each parameter server keeps.
int MomentaOfServer(const Job& job, const Topology& topology);

}  // namespace singa

#endif  // SINGA_TRAIN_DISTRIBUTED_RANK_PLAN_H_
