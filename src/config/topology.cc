#include "config/topology.h"

#include <fmt/format.h>

#include <cstdint>
#include <set>
#include <string_view>

#include "config/elastic.h"
#include "proto/job.pb.h"

namespace singa {
namespace {

// `role` is "worker" or "server".
void CheckPlacement(const Job& job, std::string_view role, int64_t groups,
                    int per_group, int per_process) {
  const ClusterProto& cluster = job.proto().cluster();
  if (groups * per_group > kMaxWorkers) {
    throw job.Error(
        cluster, fmt::format("n{}_groups", role),
        fmt::format("{} groups of {} make {} {}s, but the limit is {}.", groups,
                    per_group, groups * per_group, role, kMaxWorkers));
  }
  if (per_group % per_process != 0 && per_process % per_group != 0) {
    throw job.Error(cluster, fmt::format("n{}s_per_procs", role),
                    fmt::format("n{0}s_per_procs is {1} and n{0}s_per_group is "
                                "{2}, but one must be a multiple of the other.",
                                role, per_process, per_group));
  }
}

void CheckServerGroups(const Job& job, const Topology& topology) {
  const ClusterProto& cluster = job.proto().cluster();
  if (topology.server_groups == 0) {
    if (topology.workers() == 1) return;
    throw job.Error(cluster, "nserver_groups",
                    fmt::format("nserver_groups is 0, but {} workers need at "
                                "least 1 to share their parameters.",
                                topology.workers()));
  }
  if (topology.worker_groups % topology.server_groups != 0) {
    throw job.Error(
        cluster, "nserver_groups",
        fmt::format("nserver_groups is {}, but must divide nworker_groups, "
                    "which is {}.",
                    topology.server_groups, topology.worker_groups));
  }
}

bool SeparateServers(const Job& job) {
  const ClusterProto& cluster = job.proto().cluster();
  if (cluster.has_server_worker_separate() &&
      cluster.has_worker_server_separate() &&
      cluster.server_worker_separate() != cluster.worker_server_separate()) {
    throw job.Error(cluster, "worker_server_separate",
                    "worker_server_separate and server_worker_separate are one "
                    "option, but their values differ. Keep one of them.");
  }
  return cluster.server_worker_separate() || cluster.worker_server_separate();
}

void ChooseLocalSteps(const Job& job, Topology& topology) {
  const JobProto& conf = job.proto();
  const auto refuse_if = [&](bool is_wrong, std::string_view what) {
    if (!is_wrong) return;
    throw job.Error(
        conf.cluster(), "local_steps",
        fmt::format("local_steps cannot go with {}; remove one of them.",
                    what));
  };
  refuse_if(topology.server_groups > 1, "several nserver_groups");
  refuse_if(conf.cluster().has_max_staleness(), "max_staleness");
  refuse_if(topology.bfloat16_wire,
            "bfloat16_wire, as its changes take one byte");
  refuse_if(conf.train_one_batch().has_user_alg(), "a user_alg");
  refuse_if(
      conf.updater().has_user_type() && UsesGpus(conf, topology.workers()),
      "an updater's user_type on a GPU");
  topology.local_steps = conf.cluster().local_steps();
  topology.sharded = true;
}

void ChooseExchange(const JobProto& job, Topology& topology) {
  // The workers' devices, which are exact if there is one process.
  std::set<int> devices;
  for (int worker = 0; worker < topology.workers(); ++worker)
    devices.insert(GpuOfWorker(job, worker));
  // A user's updater runs on the host, and a user's algorithm may change the
  // weights.
  const bool only_gpus =
      !devices.contains(kCpu) && !job.updater().has_user_type();

  const bool would_share =
      job.cluster().share_memory() && !job.train_one_batch().has_user_alg() &&
      topology.workers_per_group == 1 && topology.workers_per_process > 1;
  const bool hogwild = would_share && topology.processes() == 1 &&
                       topology.server_groups == 1 && devices.size() == 1 &&
                       (only_gpus || devices.contains(kCpu));
  topology.shared_weights =
      hogwild || (would_share && !UsesGpus(job, topology.workers()));

  const bool together =
      topology.worker_processes() == 1 && !topology.separate_servers;
  const bool alone = together && topology.workers() == 1;
  // With servers, the norm of the summed gradient takes a second exchange.
  const bool needs_norm = job.updater().has_clip_norm() &&
                          topology.workers_per_process == 1 &&
                          !UsesGpus(job, topology.workers());
  topology.sharded = together
                         ? !alone && only_gpus && topology.worker_groups == 1 &&
                               std::ssize(devices) == topology.workers()
                         : (only_gpus || needs_norm) && CanShard(job, topology);
  if (alone || hogwild || topology.sharded) topology.server_groups = 0;
  topology.gpu_servers =
      topology.server_groups > 0 && topology.processes() == 1 && only_gpus;
}

}  // namespace

Topology MakeTopology(const Job& job) {
  const ClusterProto cluster = SizedCluster(job);
  CheckPlacement(job, "worker", cluster.nworker_groups(),
                 cluster.nworkers_per_group(), cluster.nworkers_per_procs());
  CheckPlacement(job, "server", cluster.nserver_groups(),
                 cluster.nservers_per_group(), cluster.nservers_per_procs());
  Topology topology{.worker_groups = cluster.nworker_groups(),
                    .workers_per_group = cluster.nworkers_per_group(),
                    .server_groups = cluster.nserver_groups(),
                    .servers_per_group = cluster.nservers_per_group(),
                    .servers_per_process = cluster.nservers_per_procs(),
                    .separate_servers = SeparateServers(job),
                    .bfloat16_wire = cluster.bfloat16_wire(),
                    .compensates_staleness = CompensatesStaleness(job.proto())};
  topology.workers_per_process =
      std::min(cluster.nworkers_per_procs(), topology.workers());
  CheckServerGroups(job, topology);
  if (cluster.has_local_steps() && topology.worker_groups > 1) {
    ChooseLocalSteps(job, topology);
  } else {
    ChooseExchange(job.proto(), topology);
  }
  return topology;
}

// A user's algorithm may change weights that are on their way, and a user's
// updater needs them on the host.
bool CanShard(const JobProto& job, const Topology& topology) {
  return topology.worker_groups == 1 && topology.worker_processes() > 1 &&
         topology.processes() == topology.worker_processes() &&
         !topology.bfloat16_wire && !job.train_one_batch().has_user_alg() &&
         !(job.updater().has_user_type() && UsesGpus(job, topology.workers()));
}

int GpuOfWorker(const JobProto& job, int worker_on_host) {
  return job.gpu().empty() ? kCpu : job.gpu(worker_on_host % job.gpu_size());
}

bool UsesGpus(const JobProto& job, int workers) {
  return std::any_of(job.gpu().begin(),
                     job.gpu().begin() + std::min(workers, job.gpu_size()),
                     [](int gpu) { return gpu != kCpu; });
}

bool CompensatesStaleness(const JobProto& job) {
  const ClusterProto& cluster = job.cluster();
  const bool take_turns = cluster.has_max_staleness() &&
                          cluster.max_staleness() == 0 &&
                          cluster.nserver_groups() == 1;
  return cluster.nworker_groups() > 1 && cluster.compensate_staleness() &&
         !take_turns && !cluster.has_local_steps();
}

std::chrono::milliseconds Timeout(const ClusterProto& cluster) {
  // As good as never, and still fits where milliseconds are an int.
  constexpr float kLongest = 1e6;
  return std::chrono::ceil<std::chrono::milliseconds>(
      std::chrono::duration<float>(std::min(cluster.timeout_s(), kLongest)));
}

}  // namespace singa
