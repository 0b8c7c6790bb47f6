#include "train/distributed/launched_job.h"

#include <fmt/core.h>

#include <optional>
#include <string>

#include "base/shape.h"
#include "mpi/launcher.h"
#include "mpi/mpi_membership.h"
#include "proto/job.pb.h"

namespace singa {
namespace {

// The field of `cluster` that would give the job `ranks` processes, if a change
// to the number of workers is enough.
std::optional<std::string> FieldThatFits(const ClusterProto& cluster,
                                         const Topology& topology, int ranks) {
  const int64_t server_processes =
      CeilDiv(int64_t{cluster.nserver_groups()} * cluster.nservers_per_group(),
              cluster.nservers_per_procs());
  const int64_t workers =
      (ranks - (topology.separate_servers ? server_processes : 0)) *
      cluster.nworkers_per_procs();
  if (workers < 1 || workers > kMaxWorkers || server_processes == 0 ||
      server_processes > ranks)
    return std::nullopt;
  if (topology.worker_groups == 1)
    return fmt::format("nworkers_per_group: {}", workers);
  const int64_t groups = workers / topology.workers_per_group;
  if (workers % topology.workers_per_group != 0 ||
      groups % cluster.nserver_groups() != 0)
    return std::nullopt;
  return fmt::format("nworker_groups: {}", groups);
}

std::string ExplainProcesses(const Topology& topology) {
  std::string text = fmt::format(
      "{} for the workers (nworker_groups {} x nworkers_per_group {} / "
      "nworkers_per_procs {})",
      topology.worker_processes(), topology.worker_groups,
      topology.workers_per_group, topology.workers_per_process);
  if (!topology.separate_servers &&
      topology.server_processes() <= topology.worker_processes())
    return text;
  return fmt::format(
      "{}, and {} {}for the servers (nserver_groups {} x nservers_per_group {} "
      "/ nservers_per_procs {})",
      text, topology.server_processes(),
      topology.separate_servers ? "more " : "in all ", topology.server_groups,
      topology.servers_per_group, topology.servers_per_process);
}

}  // namespace

void RequireFittingLauncher(const Job& job, const Topology& topology,
                            const Launcher* launcher) {
  const ClusterProto& cluster = job.proto().cluster();
  const int processes = topology.processes();
  if (launcher != nullptr && launcher->size != processes) {
    const std::optional<std::string> field =
        FieldThatFits(cluster, topology, launcher->size);
    throw job.Error(
        job.proto(), "cluster",
        fmt::format(
            "{0} has started {1} rank{2}, but the job takes {3}: {4}. Use {0} "
            "-n {3}{5}",
            launcher->name, launcher->size, launcher->size == 1 ? "" : "s",
            processes, ExplainProcesses(topology),
            field ? fmt::format(", or add -override 'cluster {{ {} }}'", *field)
                  : ""));
  }
  if (cluster.transport() == kMpi && processes > 1 &&
      (launcher == nullptr || !launcher->serves_mpi)) {
    throw job.Error(
        cluster, "transport",
        fmt::format("transport is kMpi, but singa was not started under MPI; "
                    "use mpirun -n {0} or srun --mpi=pmix -n {0}, or kAuto, "
                    "which works with and without them",
                    processes));
  }
}

void WarnAboutLauncher(const Launcher* launcher, Log& log) {
  if (launcher == nullptr) return;
  if (!launcher->serves_mpi) {
    log.Warning(
        "srun has started the tasks without MPI, so they use ZeroMQ, which "
        "limits them to one host; add --mpi=pmix to use MPI");
  }
  if (const std::optional<std::string> warning = PinningWarning())
    log.Warning(*warning);
}

MpiProgressThread* MpiOf(const Job& job, Membership& membership) {
  auto* mpi = dynamic_cast<MpiMembership*>(&membership);
  return mpi == nullptr || job.proto().cluster().transport() == kTcp
             ? nullptr
             : &mpi->progress();
}

Topology TopologyOfRanks(const Job& job, Membership& membership) {
  Topology topology = MakeTopology(job);
  if (MpiOf(job, membership) != nullptr && topology.workers_per_process == 1 &&
      CanShard(job.proto(), topology)) {
    topology.sharded = true;
    topology.server_groups = 0;
  }
  return topology;
}

}  // namespace singa
