#include "net/parallel/cost_model.h"

#include <algorithm>
#include <cmath>

#include "net/ir/effort.h"
#include "net/params/param_layout.h"
#include "proto/job.pb.h"

namespace singa {
namespace {

constexpr double kCpuGflops = 80;
constexpr double kGpuGflops = 10000;
// The ratio of a worker's FLOP rate to its memory bandwidth.
constexpr double kCpuFlopPerByte = 6;
constexpr double kGpuFlopPerByte = 20;
// Bytes a second: into and out of a message, and through a socket.
constexpr double kCopying = 5e9;
constexpr double kSocket = 2e9;
// Seconds: until a message has arrived, and a worker's work for each.
constexpr double kThreadLatency = 20e-6;
constexpr double kLinkLatency = 150e-6;
constexpr double kPerMessage = 20e-6;
// The fraction of a layer's time lost to stragglers at a reshard, since no two
// workers are equally fast.
constexpr double kStraggling = 0.1;
// The fraction of a layer's time that forward takes, as does its weight
// gradient.
constexpr double kThird = 1.0 / 3;

}  // namespace

CostModel::CostModel(const JobProto& job, const Topology& topology,
                     const Plan& train, const ParamTable& table)
    : topology_(topology),
      layers_(train.layers),
      table_(table),
      link_(job.cluster().link_gbps() * 1e9 / 8),
      wire_bytes_(topology.wire_bytes()),
      together_(topology.workers_together()),
      latency_(together_ < topology.workers_per_group ? kLinkLatency
                                                      : kThreadLatency),
      efforts_(train.layers.size()) {
  const bool on_gpus = UsesGpus(job, topology.workers());
  const double usual = on_gpus ? kGpuGflops : kCpuGflops;
  speed_.flop =
      1e9 * (job.cluster().has_worker_gflops() ? job.cluster().worker_gflops()
                                               : usual);
  speed_.memory = speed_.flop / (on_gpus ? kGpuFlopPerByte : kCpuFlopPerByte);

  for (Instruction instruction : train.program.ungrouped) {
    Effort& effort = efforts_[instruction.layer];
    effort.flop += FlopOf(instruction);
    effort.sums += std::holds_alternative<GroupSum>(instruction.work) ? 1 : 0;
    if (!std::holds_alternative<Operation>(instruction.work)) continue;
    instruction.Operands([&](Tensor tensor, Access) {
      const TensorPlan& plan = train.program.tensors[tensor.id];
      (plan.param >= 0 ? effort.weight_bytes : effort.value_bytes) +=
          static_cast<double>(plan.bytes);
    });
  }
}

// The compute time of the worker with the largest part of the layer. Reading
// the weights overlaps the matmuls.
double CostModel::ComputeSeconds(int layer, const LayerSplit& split) const {
  const LayerSummary& summary = layers_[layer];
  const Effort& effort = efforts_[layer];
  const bool by_feature = split.split == Split::kFeature;
  const int64_t size = !by_feature    ? summary.samples
                       : split.copied ? summary.traits.most_holders
                                      : summary.traits.outputs[0][1];
  const double fraction = static_cast<double>(CeilDiv(size, split.holders)) /
                          static_cast<double>(size);
  double value_bytes = effort.value_bytes * fraction;
  // Each of three matmuls passes over the whole input, or over its gradient.
  if (split.Inputs(summary).kind() == Sharding::Kind::kCopies &&
      !summary.is_input)
    value_bytes += 3 * (1 - fraction) * kFloatBytes *
                   static_cast<double>(CountValues(summary.inputs[0]));
  const double waits = split.split == Split::kBatch && split.holders > 1
                           ? effort.sums * latency_
                           : 0;
  return std::max(effort.flop * fraction / speed_.flop,
                  effort.weight_bytes * (by_feature ? fraction : 1) /
                      speed_.memory) +
         value_bytes / speed_.memory + waits;
}

CostModel::Load CostModel::LoadOf(const Reshard& reshard) {
  const auto [known, is_new] =
      traffic_.try_emplace({reshard.shape, reshard.from, reshard.to});
  if (is_new) known->second = Traffic::Of(reshard, together_);
  const Traffic& traffic = known->second;
  if (traffic.peers == 0) return {};
  const double wire = static_cast<double>(traffic.busiest_link) *
                      (reshard.exact ? kFloatBytes : wire_bytes_);
  const double copied =
      static_cast<double>(traffic.busiest_worker) * kFloatBytes;
  return {2 * copied / kCopying + 2 * wire / kSocket / together_ +
              traffic.peers * kPerMessage,
          latency_ + wire / link_};
}

// Gradients go up to the servers, and weights come down to each process.
CostModel::Load CostModel::LoadOfUpdate(double values, int workers,
                                        bool in_shards) const {
  // The sum of the gradients and the update take this many passes over the
  // values.
  const double passes = in_shards ? 4.0 * workers : workers + 3;
  const double update = passes * values * kFloatBytes / speed_.memory;
  if (topology_.sharded) {
    // Each worker updates its share, and sends and gets the others' shares.
    const double shares = in_shards ? 0 : 2.0 * (workers - 1) / workers;
    const double wire = workers > together_ ? shares * values * kFloatBytes : 0;
    return {update / workers, wire / link_};
  }
  if (topology_.server_groups == 0) return {0, 0};

  // The worker groups that use one server group.
  const int groups = topology_.worker_groups / topology_.server_groups;
  const double senders = 1.0 * groups * workers;
  const double senders_together =
      std::min<double>(topology_.workers_per_process, senders);
  const double processes = std::ceil(senders / senders_together);
  const double receivers =
      in_shards ? senders : groups * std::ceil(1.0 * workers / together_);
  const double server_processes = std::ceil(1.0 * topology_.servers_per_group /
                                            topology_.servers_per_process);

  // The fraction of the senders outside a server's process, and the fraction of
  // the servers outside the worst placed worker's process.
  const bool apart = topology_.separate_servers;
  const double remote_senders = apart ? 1 : 1 - senders_together / senders;
  const double remote_servers =
      apart || processes > server_processes ? 1 : 1 - 1 / server_processes;
  // The copies that pass the busier end, a worker's process or a server's.
  const double up = std::max(remote_servers * senders_together,
                             remote_senders * senders / server_processes);
  const double down = std::max(remote_servers * receivers / processes,
                               remote_senders * receivers / server_processes);
  const double wire = (up + down) * values * wire_bytes_;
  return {update / topology_.servers_per_group + 2 * wire / kSocket / together_,
          wire / link_};
}

// Forward waits for each reshard. Backward sends the gradients of values and
// parameters as it goes, and the next step waits until the link is free.
double CostModel::Seconds(const NetSplit& splits) {
  ShardFinder shards(table_);
  shards.AddNet(layers_, splits);
  const int workers = BusyWorkers(splits);
  const std::vector<StepReshard> reshards = ReshardsOfStep(layers_, splits);
  std::vector<bool> updated(table_.size());

  double forward = workers > 1 ? latency_ : 0;  // One status all-reduce.
  double backward = 0;
  double link_free = 0;
  auto reshard = reshards.rbegin();
  for (int layer = static_cast<int>(layers_.size()) - 1; layer >= 0; --layer) {
    const double compute = ComputeSeconds(layer, splits[layer]);
    forward += compute * kThird;
    backward += compute * (1 - kThird);

    // Only a dense layer makes its input's gradient ahead of its weights'.
    const bool overlaps = !layers_[layer].params.empty() &&
                          layers_[layer].traits.features !=
                              LayerTraits::Features::kFromTheirOwn &&
                          std::ranges::all_of(layers_[layer].traits.outputs,
                                              [](const Shape& output) {
                                                return output.size() == 2;
                                              });
    for (; reshard != reshards.rend() && reshard->layer == layer; ++reshard) {
      const Load load = LoadOf(reshard->reshard);
      if (load.link == 0) continue;
      forward += std::max(load.work, load.link) +
                 kStraggling * compute /
                     static_cast<double>(std::max<size_t>(
                         layers_[layer].traits.sums.size(), 1));
      if (!reshard->returns) continue;
      // The returning gradient shares the link with parameter gradients in
      // flight.
      const double queued = std::max(link_free - backward, 0.0);
      const double arrival = load.link + std::min(load.link, queued);
      backward +=
          std::max(load.work, arrival - (overlaps ? compute * kThird : 0));
      if (queued > 0) link_free += load.link;
    }

    for (const int param : layers_[layer].params) {
      const int holders = shards.HoldersOf(param);
      if (!table_[param].trained() || updated[param] ||
          (holders > 0 && !topology_.serves_shards()))
        continue;
      updated[param] = true;
      const auto values =
          static_cast<double>(CountValues(table_[param].spec.shape));
      const Load load = holders > 0
                            ? LoadOfUpdate(values / holders, holders, true)
                            : LoadOfUpdate(values, workers, false);
      link_free = std::max(link_free, backward) + load.link;
      backward += load.work;
    }
  }
  return forward + std::max(backward, link_free);
}

}  // namespace singa
