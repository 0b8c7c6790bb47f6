#include "exchange/parameter_server_exchange.h"

namespace singa {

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
}

void ParameterServerExchange::PushGradient(int param) {
  countdown_.MarkReady(param, [this](int64_t bucket) { Send(bucket); });
}

// A bucket that gets no gradient is sent too, so that all buckets have the same
// version.
void ParameterServerExchange::EndStep(const StepState& /*state*/) {
  for (const int64_t bucket : own_buckets_) {
    if (!countdown_.GetsGradient(bucket)) Send(bucket);
  }
  ++answers_;
}

void ParameterServerExchange::WaitForUpdates() {
  for (const int64_t bucket : own_buckets_) Receive(bucket);
}

void ParameterServerExchange::PullWeights() {
  const Topology& topology = mailbox_.nodes().topology();
  if (topology.worker_groups == 1 && std::exchange(is_current_, true)) {
    // Nobody else changes the weights. A checkpoint lacks the error-feedback
    // residual, so a run that goes on from it must do without the residual too.
    for (BucketState& state : states_) state.residual.clear();
    return;
  }
  WaitForUpdates();
  ++answers_;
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
