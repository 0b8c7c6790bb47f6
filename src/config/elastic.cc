#include "config/elastic.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/shape.h"
#include "proto/job.pb.h"

namespace singa {

void RequireElastic(const Job& job, const Topology& written) {
  const ClusterProto& cluster = job.proto().cluster();
  if (!cluster.elastic()) return;
  if (cluster.nserver_groups() != 1) {
    throw job.Error(cluster, "nserver_groups",
                    "an elastic job has one server group; remove "
                    "nserver_groups, and write local_steps for a slow link.");
  }
  if (cluster.nworker_groups() == 1 && written.separate_servers) {
    throw job.Error(cluster, "elastic",
                    "the servers of an elastic synchronous job move with its "
                    "workers; remove server_worker_separate.");
  }
  if (cluster.nworker_groups() == 1) return;
  if (cluster.has_max_worker_groups() &&
      cluster.max_worker_groups() < cluster.nworker_groups()) {
    throw job.Error(
        cluster, "max_worker_groups",
        fmt::format("max_worker_groups is {}, but the job starts with {} "
                    "groups; raise it to that or more.",
                    cluster.max_worker_groups(), cluster.nworker_groups()));
  }
  if (job.proto().has_epochs()) {
    throw job.Error(job.proto(), "epochs",
                    "groups that come and go leave open how many steps an "
                    "epoch takes; write train_steps in place of epochs, or "
                    "remove elastic.");
  }
  if (!written.separate_servers &&
      written.server_processes() > written.worker_processes()) {
    throw job.Error(
        cluster, "nservers_per_group",
        "an elastic job has no processes with only servers, unless "
        "server_worker_separate is true; write that, or use fewer.");
  }
}

ClusterProto SizedCluster(const Job& job) {
  ClusterProto cluster = job.proto().cluster();
  const int processes = job.elastic_size();
  if (processes == 0) return cluster;
  const int workers =
      std::min(cluster.nworkers_per_procs(),
               cluster.nworker_groups() * cluster.nworkers_per_group());
  cluster.set_nworkers_per_procs(workers);
  if (cluster.nworker_groups() > 1) {
    cluster.set_nworker_groups(cluster.has_max_worker_groups()
                                   ? cluster.max_worker_groups()
                                   : 2 * cluster.nworker_groups());
    return cluster;
  }
  const int servers =
      std::min(cluster.nservers_per_procs(), cluster.nservers_per_group());
  // Servers that are in every process stay so.
  const auto with_servers =
      static_cast<int>(CeilDiv(cluster.nservers_per_group(), servers));
  const bool in_all = with_servers * workers >= cluster.nworkers_per_group();
  cluster.set_nservers_per_procs(servers);
  cluster.set_nworkers_per_group(processes * workers);
  cluster.set_nservers_per_group(
      (in_all ? processes : std::min(processes, with_servers)) * servers);
  return cluster;
}

}  // namespace singa
