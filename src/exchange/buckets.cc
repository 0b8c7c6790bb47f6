#include "exchange/buckets.h"

#include <algorithm>
#include <utility>

#include "net/params/param_layout.h"
#include "proto/job.pb.h"

namespace singa {

std::vector<TrainedArray> TrainedArrays(const ParamTable& table,
                                        const Plan& train,
                                        const Topology& topology) {
  std::vector<TrainedArray> arrays;
  const auto add_buffer = [&](const ParamLayout& layout,
                              ParamLayout::FlatBuffer buffer, int owner) {
    for (int param = 0; param < std::ssize(table); ++param) {
      const ParamLayout::Place& place = layout.places[param];
      if (place.buffer != buffer || place.count == 0) continue;
      const ParamProto& options = table[param].options();
      arrays.push_back({place.first, place.count, options.lr_scale(),
                        options.wd_scale(), param, owner,
                        train.gradients.contains(param) ? 1 : 0});
    }
  };
  add_buffer(ParamLayout(table), ParamLayout::FlatBuffer::kTrained,
             kEveryWorker);
  for (int worker = 0;
       topology.serves_shards() && worker < topology.workers_per_group;
       ++worker)
    add_buffer(ParamLayout(table, worker), ParamLayout::FlatBuffer::kShards,
               worker);
  return arrays;
}

Buckets::Buckets(std::vector<TrainedArray> arrays, int servers, bool among_gpus)
    : arrays_(std::move(arrays)), servers_(servers) {
  // On the CPU a bucket stays in the second-level cache from the socket to the
  // update.
  const int64_t most_values = among_gpus ? 1 << 22 : 1 << 16;
  // A few buckets per server let traffic start early, if they are worth a
  // message.
  constexpr int64_t kWantedPerServer = 4;
  const int64_t least_values = among_gpus ? 1 << 18 : 1 << 14;
  constexpr int64_t kAlignedValues = kTensorAlignment / sizeof(float);

  int64_t values = 0;
  for (const TrainedArray& array : arrays_) {
    buffers_.resize(array.owner + 2);
    buffers_.back().values = array.first + ParamLayout::Padded(array.count);
    values += ParamLayout::Padded(array.count);
  }
  const int64_t values_per_server =
      std::max<int64_t>(CeilDiv(values, servers), 1);
  const int64_t buckets_per_server =
      std::max(CeilDiv(values_per_server, most_values),
               std::min(kWantedPerServer, values_per_server / least_values));
  step_ =
      RoundUp(CeilDiv(values_per_server, buckets_per_server), kAlignedValues);

  int owner = kEveryWorker;
  for (FlatBuffer& buffer : buffers_) {
    buffer.first_bucket = size();
    owners_.insert(owners_.end(), CeilDiv(buffer.values, step_), owner++);
  }
}

Buckets::Buckets(std::vector<TrainedArray> arrays, const JobProto& job,
                 const Topology& topology, int workers)
    : Buckets(
          std::move(arrays),
          topology.sharded ? workers : topology.servers_per_group,
          topology.sharded ? UsesGpus(job, workers) : topology.gpu_servers) {
  sharded_ = topology.sharded;
}

int64_t Buckets::HeldBy(int server) const {
  int64_t held = 0;
  for (int64_t bucket = 0; bucket < size(); ++bucket)
    held += ServerOf(bucket) == server ? 1 : 0;
  return held;
}

Buckets::Range Buckets::ValuesOf(int64_t bucket) const {
  const FlatBuffer buffer = FlatBufferOf(OwnerOf(bucket));
  const int64_t first = (bucket - buffer.first_bucket) * step_;
  return {first, std::min(buffer.values, first + step_)};
}

std::span<float> Buckets::In(const TrainedBuffers& buffers,
                             int64_t bucket) const {
  const std::span<float> buffer = buffers.Of(OwnerOf(bucket));
  const Range values = ValuesOf(bucket);
  return buffer.empty() ? buffer : buffer.subspan(values.first, values.size());
}

Buckets::Range Buckets::BucketsOf(const TrainedArray& array) const {
  const int64_t last = array.first + ParamLayout::Padded(array.count) - 1;
  return {BucketAt(array.owner, array.first), BucketAt(array.owner, last) + 1};
}

std::vector<int64_t> Buckets::BucketsOfWorker(int worker) const {
  std::vector<int64_t> buckets;
  for (const FlatBuffer& buffer :
       {FlatBufferOf(kEveryWorker), FlatBufferOf(worker)}) {
    for (int64_t i = 0; i < CeilDiv(buffer.values, step_); ++i)
      buckets.push_back(buffer.first_bucket + i);
  }
  return buckets;
}

}  // namespace singa
