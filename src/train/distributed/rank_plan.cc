#include "train/distributed/rank_plan.h"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "base/shared_memory.h"
#include "net/params/param_store.h"
#include "optim/updater.h"
#include "proto/job.pb.h"

namespace singa {
namespace {

// A parameter server may write straight into a replica if all its updates are
// meant for it at once: with one group, and with groups that race for it
// anyway.
NodeId ReplicaToShare(const NodeMap& nodes, const RankPlan& plan,
                      MemberId server) {
  std::vector<NodeId> users;
  for (const RankPlan::WorkerPlan& worker : plan.workers) {
    if (nodes.ServerGroupOf(worker.id.group) == server.group)
      users.push_back(nodes.Replica(worker.id));
  }
  const Topology& topology = nodes.topology();
  const bool shares = topology.worker_groups == 1
                          ? !users.empty()
                          : topology.shared_weights && users.size() > 1;
  return shares ? users.front() : -1;
}

// The parameter servers of a group are assigned in turn to the GPUs of the
// workers that it serves.
int GpuOfServer(const NodeMap& nodes, const RankPlan& plan, MemberId server) {
  const size_t served = plan.workers.size() / nodes.topology().server_groups;
  return plan.workers[server.group * served + server.index % served].gpu;
}

void ShareFixedArrays(std::vector<RankPlan::WorkerPlan>& workers) {
  for (RankPlan::WorkerPlan& worker : workers) {
    const auto first_like = [&](bool in_shards) -> size_t {
      return std::ranges::find_if(
                 workers,
                 [&](const RankPlan::WorkerPlan& other) {
                   return other.gpu == worker.gpu &&
                          (!in_shards || other.id.index == worker.id.index);
                 }) -
             workers.begin();
    };
    worker.fixed_owner = first_like(false);
    worker.fixed_shards_owner = first_like(true);
  }
}

}  // namespace

TrainingNets RankPlan::Nets() {
  TrainingNets nets;
  for (WorkerPlan& worker : workers)
    nets.emplace(worker.gpu, &worker.run.train.value().net);
  return nets;
}

RankPlan PlanRank(const Job& job, const NodeMap& nodes, int rank,
                  const RunPlan* whole, int workers, const Devices& devices) {
  const Topology& topology = nodes.topology();
  RankPlan plan;
  int number = 0;
  for (const MemberId id : nodes.WorkersOf(rank)) {
    const int gpu = devices.GpuOf(number++);
    if (id.index < workers) {
      plan.workers.push_back(
          {id, gpu,
           PlanWorker(job, *whole,
                      {id.group, job.proto().cluster().nworker_groups(),
                       id.index, workers})});
    } else {
      plan.idle_workers.push_back(id);
    }
  }
  ShareFixedArrays(plan.workers);
  for (const MemberId id : nodes.ServersOf(rank)) {
    plan.servers.push_back(
        topology.gpu_servers
            ? RankPlan::ServerPlan{id, GpuOfServer(nodes, plan, id)}
            : RankPlan::ServerPlan{id, kCpu, ReplicaToShare(nodes, plan, id)});
  }
  return plan;
}

int MomentaOfServer(const Job& job, const Topology& topology) {
  return HasMomentumByGroup(job)
             ? topology.worker_groups / topology.server_groups
             : 1;
}

MemoryNeeds MeasureMemory(const Job& job, const NodeMap& nodes,
                          const RankPlan& plan, const RunPlan* whole,
                          const Buckets& buckets, const Devices& devices,
                          bool is_local) {
  const Topology& topology = nodes.topology();
  const int state_count = StateCount(job);
  const bool served = topology.server_groups > 0;
  const int64_t buffer = buckets.ValuesOfBuffer(kEveryWorker) * kFloatBytes;
  const bool are_lent = is_local && job.proto().cluster().transport() != kTcp &&
                        !SharedMemory::Realm().empty();
  MemoryNeeds needs;
  std::map<int, std::unique_ptr<Device>> probes;  // By GPU.
  std::set<NodeId> replicas;
  for (const RankPlan::WorkerPlan& worker : plan.workers) {
    if (!probes.contains(worker.gpu))
      probes[worker.gpu] = devices.Open(worker.gpu);
    AddNets(worker.run, whole->params, worker.gpu, *probes[worker.gpu], needs);
    const bool first_user = replicas.insert(nodes.Replica(worker.id)).second;
    needs[worker.gpu].params += OwnParamBytes(worker.run);
    const ParamLayout layout(whole->params, worker.id.index);
    int64_t values = layout.statistics_values;
    if (&plan.workers[worker.fixed_owner] == &worker)
      values += layout.fixed_values;
    if (&plan.workers[worker.fixed_shards_owner] == &worker)
      values += layout.fixed_shard_values;
    needs[worker.gpu].params += values * kFloatBytes;
    // The coordinator has the statistics too.
    if (worker.id.group == 0 && worker.id.index == 0)
      needs[kCpu].params += layout.statistics_values * kFloatBytes;
    if (topology.sharded) {
      needs[worker.gpu].params += buffer + state_count *
                                               buckets.HeldBy(worker.id.index) *
                                               buckets.step() * kFloatBytes;
      // Messages bring the others' gradients of its buckets, and their weights.
      if (worker.gpu == kCpu && !are_lent) needs[kCpu].params += buffer;
      // Local steps keep the outer weights, and a change that is on its way.
      if (topology.local_steps > 0)
        needs[kCpu].params +=
            2 * buckets.HeldBy(worker.id.index) * buckets.step() * kFloatBytes;
      continue;
    }
    if (!served) {
      if (first_user) {
        needs[worker.gpu].params += buffer * (1 + state_count);
      } else if (HasMomentumByGroup(job)) {
        needs[worker.gpu].params += buffer;
      }
      continue;
    }
    // A GPU has weights of its own, and stages gradients for parameter servers
    // on the host.
    if (worker.gpu != kCpu) needs[worker.gpu].params += buffer;
    const int64_t shards =
        buckets.ValuesOfBuffer(worker.id.index) * kFloatBytes;
    if (!topology.gpu_servers)
      needs[kCpu].params += (first_user ? buffer : 0) +
                            (worker.gpu != kCpu ? buffer + 2 * shards : 0);
  }
  for (const RankPlan::ServerPlan& server : plan.servers) {
    if (topology.local_steps > 0) {
      // The weights, their momentum, a round's sum, and what each group knows.
      needs[kCpu].params +=
          (3 + topology.worker_groups) * buckets.step() * kFloatBytes *
          buckets.DealtTo(topology.servers_per_group).HeldBy(server.id.index);
      continue;
    }
    const int64_t held =
        buckets.HeldBy(server.id.index) * buckets.step() * kFloatBytes;
    needs[server.gpu].params +=
        held * (state_count + MomentaOfServer(job, topology) - 1 +
                (server.replica < 0 ? 1 : 0));
    // A bucket that follows a master has two more arrays.
    needs[kCpu].params += 2 * (held - held / topology.server_groups);
  }
  if (whole == nullptr) return needs;
  for (const PhasePlan* phase : whole->Phases()) {
    for (const auto& loader : phase->loaders)
      needs[kCpu].data += loader->memory_bytes();
  }
  return needs;
}

}  // namespace singa
