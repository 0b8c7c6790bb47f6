#include "train/loop/batch_feed.h"

#include <fmt/core.h>

#include <utility>

#include "base/lost_peer.h"
#include "ops/all.h"

namespace singa {

BatchFeed::BatchFeed(std::string layer, const RawForm& form, bool keeps_set,
                     Device& device, void* values)
    : layer_(std::move(layer)),
      device_(device),
      sample_bytes_(form.sample_bytes()),
      addresses_{values} {
  const int64_t sources = form.rows * form.sources;
  const int64_t runs = std::ssize(form.scaling->mean);
  op_ = {.rows = form.rows,
         .channels = form.shape[0],
         .height = form.shape[1],
         .width = form.shape[2],
         .sources = form.sources,
         .runs = runs,
         .are_bytes = form.are_bytes,
         .blue_first = form.blue_first,
         .samples = NewTensor(form.SlotBytes(keeps_set)),
         .slots = NewTensor(sources * int64_t{sizeof(int32_t)}),
         .changes = NewTensor(
             form.has_changes ? sources * int64_t{sizeof(ImageChanges)} : 0),
         .mean = NewTensor(runs * int64_t{sizeof(float)}),
         .deviation = NewTensor(runs * int64_t{sizeof(float)}),
         .out = {0}};
  Write(form.scaling->mean, op_.mean);
  Write(form.scaling->deviation, op_.deviation);
  kernel_ = device.Prepare(op_);
  scratch_ = device.Allocate(kernel_.scratch_bytes);
}

void BatchFeed::Load(const RawBatch& batch) {
  Write(batch.samples, op_.samples, batch.first_slot * sample_bytes_);
  Write(batch.slots, op_.slots);
  Write(batch.changes, op_.changes);
  kernel_.run({addresses_, scratch_.get(), {}});
  if (std::exchange(has_run_, true)) return;
  // As with a net's kernels, the first run is awaited so that a fault is named.
  try {
    device_.Synchronize();
  } catch (const RunError& error) {
    ThrowLike(error, fmt::format("layer \"{}\", in {}: {}", layer_, op_.Text(),
                                 error.what()));
  }
}

Tensor BatchFeed::NewTensor(int64_t bytes) {
  if (bytes == 0) return {};
  addresses_.push_back(buffers_.emplace_back(device_.Allocate(bytes)).get());
  return {static_cast<int>(addresses_.size()) - 1};
}

template <typename T>
void BatchFeed::Write(const std::vector<T>& values, Tensor tensor,
                      int64_t offset) {
  if (values.empty()) return;
  device_.Upload(values.data(), std::ssize(values) * int64_t{sizeof(T)},
                 static_cast<std::byte*>(addresses_[tensor.id]) + offset);
}

}  // namespace singa
