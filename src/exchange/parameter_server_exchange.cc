#include "exchange/parameter_server_exchange.h"

namespace singa {
namespace {

// The part of `buffers` that is `array`, or nothing if its buffer is empty.
std::span<float> ArrayIn(const TrainedBuffers& buffers,
                         const TrainedArray& array) {
  const std::span<float> buffer = buffers.Of(array.owner);
  return buffer.empty() ? buffer : buffer.subspan(array.first, array.count);
}

}  // namespace

ParameterServerExchange::ParameterServerExchange(
    Mailbox& mailbox, MemberId self, const Buckets& buckets, Replica& replica,
    TrainedBuffers gradients, int64_t updates)
    : mailbox_(mailbox),
      self_(self),
      buckets_(buckets),
      replica_(replica),
      gradients_(gradients),
      own_buckets_(buckets.BucketsOfWorker(self.index)),
      countdown_(buckets, self.index),
      states_(buckets.size()),
      updates_(updates) {}

ParameterServerExchange::ParameterServerExchange(
    Mailbox& mailbox, MemberId self, const Buckets& buckets, Replica& replica,
    Gpu& gpu, ParamStore& store, int64_t updates)
    : ParameterServerExchange(mailbox, self, buckets, replica, {}, updates) {
  gpu_store_ = &store;
  const auto [shared, shards] = replica.BuffersOf(self.index);
  if (const int64_t count = std::ssize(shared) + std::ssize(shards);
      count > 0) {
    pinned_ = gpu.AllocatePinned(count * kFloatBytes);
    const std::span both(reinterpret_cast<float*>(pinned_.get()), count);
    gradients_ = {both.first(shared.size()), both.last(shards.size())};
  }
  for (const TrainedArray& array : buckets.arrays()) {
    if (array.IsOf(self.index))
      gpu_params_.emplace(array.param, GpuParam{array, gpu.NewSideCopy()});
  }
}

// The count of updates is for the shards that the net updates, which it does
// only if there is no other group. The servers keep their own counts.
int64_t ParameterServerExchange::BeginStep(int64_t step) {
  step_ = step;
  countdown_.BeginStep();
  for (BucketState& state : states_) state.read = false;
  return ++updates_;
}

void ParameterServerExchange::WaitForWeights(int param) {
  const Buckets::Range range = countdown_.BucketsOf(param);
  for (int64_t bucket = range.first; bucket < range.end; ++bucket) {
    BucketState& state = states_[bucket];
    if (!std::exchange(state.read, true)) state.version = Receive(bucket);
  }
  if (gpu_store_ != nullptr) UploadIfOutdated(gpu_params_.at(param));
}

void ParameterServerExchange::PushGradient(int param) {
  if (gpu_store_ != nullptr) {
    const GpuParam& pushed = gpu_params_.at(param);
    const std::span<float> staged = ArrayIn(gradients_, pushed.array);
    pushed.copy->Start(gpu_store_->Address(param, ParamStore::kGradientSlot),
                       std::ssize(staged) * kFloatBytes, staged.data());
  }
  queued_.push_back(param);
  SendQueued(/*wait=*/false);
}

void ParameterServerExchange::SendQueued(bool wait) {
  for (; !queued_.empty(); queued_.pop_front()) {
    if (gpu_store_ != nullptr) {
      Gpu::SideCopy& copy = *gpu_params_.at(queued_.front()).copy;
      if (!wait && !copy.IsDone()) return;
      copy.Wait();
    }
    countdown_.MarkReady(queued_.front(),
                         [this](int64_t bucket) { Send(bucket); });
  }
}

void ParameterServerExchange::UploadIfOutdated(GpuParam& param) {
  const std::span<const float> weights =
      ArrayIn(replica_.BuffersOf(self_.index), param.array);
  if (std::exchange(param.outdated, false) && !weights.empty())
    gpu_store_->Write(param.array.param, 0, 0, weights);
}

// A bucket that gets no gradient is sent too, so that all buckets have the same
// version.
void ParameterServerExchange::EndStep(const StepState& /*state*/) {
  SendQueued(/*wait=*/true);
  for (const int64_t bucket : own_buckets_) {
    if (!countdown_.GetsGradient(bucket)) Send(bucket);
  }
  ++answers_;
  for (auto& param : gpu_params_) param.second.outdated = true;
}

void ParameterServerExchange::WaitForUpdates() {
  for (const int64_t bucket : own_buckets_) Receive(bucket);
  for (auto& param : gpu_params_) UploadIfOutdated(param.second);
}

void ParameterServerExchange::PullWeights() {
  const Topology& topology = mailbox_.nodes().topology();
  if (topology.worker_groups == 1 && std::exchange(is_current_, true)) {
    // Nobody else changes the weights. A checkpoint lacks the error-feedback
    // residual, so a run that goes on from it must do without the residual too.
    for (BucketState& state : states_) state.residual.clear();
    return;
  }
  for (const int64_t bucket : own_buckets_) Receive(bucket);
  ++answers_;
  for (auto& param : gpu_params_) param.second.outdated = true;
  for (int index = 0; self_.index == 0 && index < topology.servers_per_group;
       ++index)
    mailbox_.Send(Server(index), {MessageKind::kFetch});
}

NodeId ParameterServerExchange::Server(int index) const {
  const NodeMap& nodes = mailbox_.nodes();
  return nodes.Server({nodes.ServerGroupOf(self_.group), index});
}

int64_t ParameterServerExchange::Receive(int64_t bucket) {
  const Activity::Wait wait =
      mailbox_.WaitingFor(Server(buckets_.ServerOf(bucket)));
  const Replica::Versions versions =
      replica_.Await(self_.group, bucket, answers_);
  BucketState& state = states_[bucket];
  if (std::exchange(state.sent, false))
    staleness_.Add(versions.answered - 1 - state.version);
  return versions.held;
}

void ParameterServerExchange::Send(int64_t bucket) {
  BucketState& state = states_[bucket];
  state.sent = true;
  const NodeId server = Server(buckets_.ServerOf(bucket));
  const Subject subject{MessageKind::kGradient, bucket, step_};
  const std::span<const float> gradient = buckets_.In(gradients_, bucket);
  if (!mailbox_.UsesBfloat16(server))
    return mailbox_.SendZeroCopy(server, subject, std::as_bytes(gradient));
  state.residual.resize(gradient.size());
  mailbox_.SendFloats(server, subject, gradient, state.residual);
}

}  // namespace singa
