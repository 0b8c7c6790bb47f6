#include "exchange/server_exchange.h"

namespace singa {

ServerExchange::ServerExchange(Mailbox& mailbox, MemberId self,
                               const Chunks& chunks, Replica& replica,
                               TrainedRows gradients, int64_t updates)
    : mailbox_(mailbox),
      self_(self),
      chunks_(chunks),
      replica_(replica),
      gradients_(gradients),
      own_chunks_(chunks.ChunksOfWorker(self.index)),
      countdown_(chunks, self.index),
      states_(chunks.size()),
      updates_(updates) {}

// The count is for the pieces that the net updates, which it does only if there
// is no other group. The servers keep their own.
int64_t ServerExchange::BeginStep(int64_t step) {
  step_ = step;
  countdown_.BeginStep();
  for (ChunkState& state : states_) state.read = false;
  return ++updates_;
}

void ServerExchange::AwaitValue(int param) {
  const Chunks::Range range = countdown_.ChunksOf(param);
  for (int64_t chunk = range.first; chunk < range.end; ++chunk) {
    ChunkState& state = states_[chunk];
    if (!std::exchange(state.read, true)) state.version = Receive(chunk);
  }
}

void ServerExchange::OfferGradient(int param) {
  countdown_.Offer(param, [this](int64_t chunk) { Send(chunk); });
}

// A chunk that learns nothing goes too, so that all have the same version.
void ServerExchange::EndStep(const StepState& /*state*/) {
  for (const int64_t chunk : own_chunks_) {
    if (!countdown_.Learns(chunk)) Send(chunk);
  }
  ++answers_;
}

void ServerExchange::Settle() {
  for (const int64_t chunk : own_chunks_) Receive(chunk);
}

void ServerExchange::Refresh() {
  const Topology& topology = mailbox_.nodes().topology();
  if (topology.worker_groups == 1 && answers_ > 0) {
    // Nobody else changes the weights. A checkpoint lacks what is owed, so a
    // run that goes on from it must do without that too.
    for (ChunkState& state : states_) state.owed.clear();
    return;
  }
  Settle();
  ++answers_;
  for (int index = 0; self_.index == 0 && index < topology.servers_per_group;
       ++index)
    mailbox_.Send(Server(index), {MessageKind::kFetch});
}

NodeId ServerExchange::Server(int index) const {
  const NodeMap& nodes = mailbox_.nodes();
  return nodes.Server({nodes.ServerGroupOf(self_.group), index});
}

int64_t ServerExchange::Receive(int64_t chunk) {
  const Activity::Wait wait =
      mailbox_.WaitingFor(Server(chunks_.ServerOf(chunk)));
  const Replica::Versions versions =
      replica_.Await(self_.group, chunk, answers_);
  ChunkState& state = states_[chunk];
  if (std::exchange(state.sent, false))
    staleness_.Add(versions.answered - 1 - state.version);
  return versions.held;
}

void ServerExchange::Send(int64_t chunk) {
  ChunkState& state = states_[chunk];
  state.sent = true;
  const NodeId server = Server(chunks_.ServerOf(chunk));
  const Subject subject{MessageKind::kGradient, chunk, step_};
  const std::span<const float> gradient = chunks_.In(gradients_, chunk);
  if (!mailbox_.Rounds(server))
    return mailbox_.Lend(server, subject, std::as_bytes(gradient));
  state.owed.resize(gradient.size());
  mailbox_.SendFloats(server, subject, gradient, state.owed);
}

}  // namespace singa
