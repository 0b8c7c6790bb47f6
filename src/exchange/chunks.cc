#include "exchange/chunks.h"

#include <algorithm>
#include <utility>

#include "net/param_layout.h"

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
       topology.serves_pieces() && worker < topology.workers_per_group;
       ++worker)
    add_row(ParamLayout(table, worker), ParamLayout::Row::kPieces, worker);
  return arrays;
}

Chunks::Chunks(std::vector<TrainedArray> arrays, int servers, bool among_gpus)
    : arrays_(std::move(arrays)), servers_(servers) {
  // On the CPU a chunk stays in the second-level cache from the socket to the
  // update.
  const int64_t most_values = among_gpus ? 1 << 22 : 1 << 16;
  // A few chunks each let traffic start early, if they are worth a message.
  constexpr int64_t kWantedEach = 4;
  const int64_t worth_a_message = among_gpus ? 1 << 18 : 1 << 14;
  constexpr int64_t kAlignedValues = kTensorAlignment / sizeof(float);

  int64_t values = 0;
  for (const TrainedArray& array : arrays_) {
    rows_.resize(array.owner + 2);
    rows_.back().values = array.first + ParamLayout::Padded(array.count);
    values += ParamLayout::Padded(array.count);
  }
  const int64_t share = std::max<int64_t>(CeilDiv(values, servers), 1);
  const int64_t each = std::max(CeilDiv(share, most_values),
                                std::min(kWantedEach, share / worth_a_message));
  step_ = RoundUp(CeilDiv(share, each), kAlignedValues);

  int owner = kEveryWorker;
  for (Row& row : rows_) {
    row.first_chunk = size();
    owners_.insert(owners_.end(), CeilDiv(row.values, step_), owner++);
  }
}

Chunks::Range Chunks::ValuesOf(int64_t chunk) const {
  const Row row = RowOf(OwnerOf(chunk));
  const int64_t first = (chunk - row.first_chunk) * step_;
  return {first, std::min(row.values, first + step_)};
}

std::span<float> Chunks::In(const TrainedRows& rows, int64_t chunk) const {
  const std::span<float> row = rows.Of(OwnerOf(chunk));
  const Range values = ValuesOf(chunk);
  return row.empty() ? row : row.subspan(values.first, values.size());
}

Chunks::Range Chunks::ChunksOf(const TrainedArray& array) const {
  const int64_t last = array.first + ParamLayout::Padded(array.count) - 1;
  return {ChunkAt(array.owner, array.first), ChunkAt(array.owner, last) + 1};
}

std::vector<int64_t> Chunks::ChunksOfWorker(int worker) const {
  std::vector<int64_t> chunks;
  for (const Row& row : {RowOf(kEveryWorker), RowOf(worker)}) {
    for (int64_t i = 0; i < CeilDiv(row.values, step_); ++i)
      chunks.push_back(row.first_chunk + i);
  }
  return chunks;
}

}  // namespace singa
