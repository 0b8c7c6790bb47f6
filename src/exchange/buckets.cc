#include "exchange/buckets.h"

#include <algorithm>
#include <utility>

#include "net/param_layout.h"
#include "proto/job.pb.h"

namespace singa {

std::vector<TrainedArray> TrainedArrays(const ParamTable& table,
                                        const Plan& train,
                                        const Topology& topology) {
  std::vector<TrainedArray> arrays;
  const auto add_row = [&](const ParamLayout& layout, ParamLayout::Row row,
                           int owner) {
    for (int param = 0; param < std::ssize(table); ++param) {
      const ParamLayout::Place& place = layout.places[param];
      if (place.row != row || place.count == 0) continue;
      const ParamProto& options = table[param].options();
      arrays.push_back({place.first, place.count, options.lr_scale(),
                        options.wd_scale(), param, owner,
                        train.gradients.contains(param) ? 1 : 0});
    }
  };
  add_row(ParamLayout(table), ParamLayout::Row::kTrained, kEveryWorker);
  for (int worker = 0;
       topology.serves_shards() && worker < topology.workers_per_group;
       ++worker)
    add_row(ParamLayout(table, worker), ParamLayout::Row::kShards, worker);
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
    rows_.resize(array.owner + 2);
    rows_.back().values = array.first + ParamLayout::Padded(array.count);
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
  for (Row& row : rows_) {
    row.first_bucket = size();
    owners_.insert(owners_.end(), CeilDiv(row.values, step_), owner++);
  }
}

Buckets::Range Buckets::ValuesOf(int64_t bucket) const {
  const Row row = RowOf(OwnerOf(bucket));
  const int64_t first = (bucket - row.first_bucket) * step_;
  return {first, std::min(row.values, first + step_)};
}

std::span<float> Buckets::In(const TrainedRows& rows, int64_t bucket) const {
  const std::span<float> row = rows.Of(OwnerOf(bucket));
  const Range values = ValuesOf(bucket);
  return row.empty() ? row : row.subspan(values.first, values.size());
}

Buckets::Range Buckets::BucketsOf(const TrainedArray& array) const {
  const int64_t last = array.first + ParamLayout::Padded(array.count) - 1;
  return {BucketAt(array.owner, array.first), BucketAt(array.owner, last) + 1};
}

std::vector<int64_t> Buckets::BucketsOfWorker(int worker) const {
  std::vector<int64_t> buckets;
  for (const Row& row : {RowOf(kEveryWorker), RowOf(worker)}) {
    for (int64_t i = 0; i < CeilDiv(row.values, step_); ++i)
      buckets.push_back(row.first_bucket + i);
  }
  return buckets;
}

}  // namespace singa
