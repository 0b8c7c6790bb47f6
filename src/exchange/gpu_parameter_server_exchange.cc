#include "exchange/gpu_parameter_server_exchange.h"

#include <utility>

namespace singa {
namespace {

Buffer AllocateLike(const TrainedBuffers& buffers, Gpu& gpu) {
  const auto bytes = static_cast<int64_t>(buffers.shared.size_bytes() +
                                          buffers.shards.size_bytes());
  return bytes > 0 ? gpu.AllocatePinned(bytes) : Buffer();
}

TrainedBuffers BuffersLike(const TrainedBuffers& buffers,
                           const Buffer& memory) {
  const std::span both(reinterpret_cast<float*>(memory.get()),
                       buffers.shared.size() + buffers.shards.size());
  return {both.first(buffers.shared.size()), both.last(buffers.shards.size())};
}

// The part of `buffers` that is `array`, or nothing if its buffer is empty.
std::span<float> In(const TrainedBuffers& buffers, const TrainedArray& array) {
  const std::span<float> buffer = buffers.Of(array.owner);
  return buffer.empty() ? buffer : buffer.subspan(array.first, array.count);
}

}  // namespace

GpuParameterServerExchange::GpuParameterServerExchange(
    Mailbox& mailbox, MemberId self, const Buckets& buckets, Replica& replica,
    Gpu& gpu, ParamStore& store, int64_t updates)
    : store_(store),
      host_weights_(replica.BuffersOf(self.index)),
      pinned_(AllocateLike(host_weights_, gpu)),
      host_gradients_(BuffersLike(host_weights_, pinned_)),
      servers_(mailbox, self, buckets, replica, host_gradients_, updates) {
  for (const TrainedArray& array : buckets.arrays()) {
    if (array.IsOf(self.index))
      params_.emplace(array.param, Param{array, gpu.NewSideCopy()});
  }
}

void GpuParameterServerExchange::WaitForWeights(int param) {
  servers_.WaitForWeights(param);
  UploadIfOutdated(params_.at(param));
}

void GpuParameterServerExchange::PushGradient(int param) {
  const Param& pushed = params_.at(param);
  const std::span<float> staged = In(host_gradients_, pushed.array);
  pushed.copy->Start(store_.Address(param, ParamStore::kGradientSlot),
                     static_cast<int64_t>(staged.size_bytes()), staged.data());
  queued_.push_back(param);
  PushQueued(/*wait=*/false);
}

void GpuParameterServerExchange::EndStep(const StepState& state) {
  PushQueued(/*wait=*/true);
  servers_.EndStep(state);
  MarkOutdated();
}

void GpuParameterServerExchange::WaitForUpdates() {
  servers_.WaitForUpdates();
  for (auto& param : params_) UploadIfOutdated(param.second);
}

void GpuParameterServerExchange::PullWeights() {
  servers_.PullWeights();
  MarkOutdated();
}

void GpuParameterServerExchange::PushQueued(bool wait) {
  for (; !queued_.empty(); queued_.pop_front()) {
    Gpu::SideCopy& copy = *params_.at(queued_.front()).copy;
    if (!wait && !copy.IsDone()) return;
    copy.Wait();
    servers_.PushGradient(queued_.front());
  }
}

void GpuParameterServerExchange::UploadIfOutdated(Param& param) {
  const std::span<const float> weights = In(host_weights_, param.array);
  if (std::exchange(param.outdated, false) && !weights.empty())
    store_.Write(param.array.param, 0, 0, weights);
}

void GpuParameterServerExchange::MarkOutdated() {
  for (auto& param : params_) param.second.outdated = true;
}

}  // namespace singa
