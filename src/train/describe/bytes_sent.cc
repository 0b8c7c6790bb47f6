#include "train/describe/bytes_sent.h"

#include <algorithm>
#include <map>
#include <utility>

#include "exchange/quantize.h"
#include "net/parallel/traffic.h"
#include "net/params/param_layout.h"

namespace singa {
namespace {

int64_t ValuesServed(const NodeMap& nodes, const Buckets& buckets, int group,
                     int workers) {
  const auto rank_of = [&](int index) {
    return nodes.ranks()[nodes.Worker({group, index})];
  };
  int64_t values = 0;
  // Values of the shared row, by the parameter server's rank.
  std::map<int, int64_t> held;
  for (int64_t bucket = 0; bucket < buckets.size(); ++bucket) {
    const int server = buckets.ServerOf(bucket);
    const int rank =
        nodes.topology().sharded
            ? rank_of(server)
            : nodes.ranks()[nodes.Server({nodes.ServerGroupOf(group), server})];
    if (const int owner = buckets.OwnerOf(bucket); owner == kEveryWorker) {
      held[rank] += buckets.ValuesOf(bucket).size();
    } else if (rank_of(owner) != rank) {
      values += 2 * buckets.ValuesOf(bucket).size();
    }
  }
  int last_rank = -1;
  for (int index = 0; index < workers; ++index) {
    const int rank = rank_of(index);
    // Each worker sends its gradient, and each process gets the weights once.
    values += (buckets.ValuesOfBuffer(kEveryWorker) - held[rank]) *
              (std::exchange(last_rank, rank) == rank ? 1 : 2);
  }
  return values;
}

}  // namespace

BytesSent BytesSent::PerStep(const NodeMap& nodes, const RunPlan& whole,
                             const Buckets& buckets) {
  const Topology& topology = nodes.topology();
  const PhasePlan& train = whole.train.value();
  const int64_t each = topology.wire_bytes();
  BytesSent sent;
  const bool sends = topology.server_groups > 0 || topology.sharded;
  for (int group = 0; sends && group < topology.worker_groups; ++group)
    sent.params +=
        each * ValuesServed(nodes, buckets, group, BusyWorkers(train.splits));
  // A change and its answer take about a byte for each value.
  const Buckets outer = buckets.DealtTo(topology.servers_per_group);
  int64_t round = 0;
  for (int group = 0;
       topology.local_steps > 0 && group < topology.worker_groups; ++group) {
    for (int64_t bucket = 0; bucket < buckets.size(); ++bucket) {
      if (nodes.ranks()[nodes.Worker({group, buckets.ServerOf(bucket)})] !=
          nodes.ranks()[nodes.Server({0, outer.ServerOf(bucket)})])
        round += 2 * static_cast<int64_t>(
                         QuantizedBytes(buckets.ValuesOf(bucket).size()));
    }
  }
  sent.params += round / std::max(topology.local_steps, 1);
  for (const StepReshard& step :
       ReshardsOfStep(train.net.layers, train.splits)) {
    sent.values += Traffic::Of(step.reshard, topology.workers_together())
                       .between_processes *
                   (step.reshard.exact ? kFloatBytes : each) *
                   (step.returns ? 2 : 1) * topology.worker_groups;
  }
  return sent;
}

}  // namespace singa
