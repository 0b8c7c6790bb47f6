// The workers, servers and processes that a job's `cluster` describes.

#ifndef SINGA_CONFIG_TOPOLOGY_H_
#define SINGA_CONFIG_TOPOLOGY_H_

#include <algorithm>
#include <chrono>

#include "config/job.h"

namespace singa {

// The most workers, and the most servers, in one job.
inline constexpr int kMaxWorkers = 65536;

// Stands for the CPU among GPU numbers.
inline constexpr int kCpu = -1;

// A worker's GPU, or kCpu. The job's `gpu` list is dealt round-robin over the
// workers of a host.
int GpuOfWorker(const JobProto& job, int worker_on_host);
// Whether the job's `gpu` list gives a GPU to any of the first `workers`.
bool UsesGpus(const JobProto& job, int workers);

// Whether the job has stale gradients, and compensates as optim/staleness.h
// says.
bool CompensatesStaleness(const JobProto& job);

struct Topology {
  // One worker, which updates its own parameters.
  static Topology Alone() { return {.server_groups = 0}; }

  int worker_groups = 1;
  int workers_per_group = 1;
  int workers_per_process = 1;  // At most workers().
  // Divides worker_groups. It is 0 where workers make their own updates: for
  // one worker, for Hogwild within one process, and if `sharded`.
  int server_groups = 1;
  int servers_per_group = 1;
  int servers_per_process = 1;
  bool separate_servers = false;  // Servers have processes of their own.
  // Groups of one worker that are in one process use one copy of the weights.
  bool shared_weights = false;
  // The workers of a group sum their gradients among themselves, and each
  // updates a share of the model.
  bool sharded = false;
  // There is one process, and every worker has a GPU, so the servers are on
  // GPUs too.
  bool gpu_servers = false;
  // Values that may be rounded travel between processes as bfloat16.
  bool bfloat16_wire = false;
  // As CompensatesStaleness says of the job.
  bool compensates_staleness = false;
  // If not 0, the groups are sharded and train alone for this many steps at a
  // time, and the servers take the outer steps.
  int local_steps = 0;

  [[nodiscard]] bool is_alone() const {
    return workers() == 1 && server_groups == 0;
  }
  // Whether the shards of a parameter that is split by feature go through the
  // servers too, as other groups need them. If not, their workers update them.
  [[nodiscard]] bool serves_shards() const { return worker_groups > 1; }
  // The bytes sent for each value that may be rounded.
  [[nodiscard]] int wire_bytes() const { return bfloat16_wire ? 2 : 4; }
  // The workers of a group that share a process.
  [[nodiscard]] int workers_together() const {
    return std::min(workers_per_process, workers_per_group);
  }
  [[nodiscard]] int workers() const {
    return worker_groups * workers_per_group;
  }
  [[nodiscard]] int servers() const {
    return server_groups * servers_per_group;
  }
  [[nodiscard]] int worker_processes() const {
    return (workers() + workers_per_process - 1) / workers_per_process;
  }
  [[nodiscard]] int server_processes() const {
    return (servers() + servers_per_process - 1) / servers_per_process;
  }
  [[nodiscard]] int processes() const {
    return separate_servers ? worker_processes() + server_processes()
                            : std::max(worker_processes(), server_processes());
  }
};

// Throws InputError if the counts do not fit together.
Topology MakeTopology(const Job& job);

// Whether one group in several processes could do without its servers.
bool CanShard(const JobProto& job, const Topology& topology);

// cluster.timeout_s as a duration.
std::chrono::milliseconds Timeout(const ClusterProto& cluster);

}  // namespace singa

#endif  // SINGA_CONFIG_TOPOLOGY_H_
