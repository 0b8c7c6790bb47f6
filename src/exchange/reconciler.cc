#include "exchange/reconciler.h"

#include "exchange/bfloat16.h"

namespace singa {

Reconciler::Reconciler(Mailbox& mailbox, MemberId self, Shard& shard,
                       int64_t sync_freq)
    : mailbox_(mailbox), self_(self), shard_(shard), sync_freq_(sync_freq) {
  for (const int64_t chunk : shard.held()) {
    if (MasterGroup(chunk) == self.group) continue;
    followers_[chunk].shared.resize(shard.Values(chunk).size());
    followers_[chunk].change.resize(shard.Values(chunk).size());
  }
}

int Reconciler::MasterGroup(int64_t chunk) const {
  const Topology& topology = mailbox_.nodes().topology();
  return static_cast<int>(chunk / topology.servers_per_group %
                          topology.server_groups);
}

void Reconciler::NoteWritten(int64_t chunk, int64_t first, int64_t count) {
  const auto follower = followers_.find(chunk);
  if (follower == followers_.end()) return;
  shard_.Read(chunk, 0, first,
              std::span(follower->second.shared).subspan(first, count));
}

void Reconciler::NoteUpdate(int64_t chunk) {
  const auto found = followers_.find(chunk);
  if (found == followers_.end()) return;
  Follower& follower = found->second;
  follower.due |= ++follower.unsent >= sync_freq_;
  AskIfDue(chunk, follower);
}

void Reconciler::Flush() {
  flushing_ = true;
  for (auto& [chunk, follower] : followers_) {
    follower.due = true;
    AskIfDue(chunk, follower);
  }
  AnswerFlush();
}

// One question at a time keeps a slow link from piling them up.
void Reconciler::AskIfDue(int64_t chunk, Follower& follower) {
  if (!follower.due || follower.asking) return;
  const std::span<const float> weights = Weights(chunk);
  for (size_t i = 0; i < weights.size(); ++i)
    follower.change[i] = weights[i] - follower.shared[i];
  follower.unsent = 0;
  follower.due = false;
  follower.asking = true;
  ++asking_;
  const NodeId master =
      mailbox_.nodes().Server({MasterGroup(chunk), self_.index});
  const Subject subject{MessageKind::kChange, chunk};
  if (flushing_ || !mailbox_.Rounds(master)) {
    std::copy(weights.begin(), weights.end(), follower.shared.begin());
    return mailbox_.Lend(master, subject,
                         std::as_bytes(std::span(follower.change)));
  }
  // What rounding drops is still a change that was not sent.
  rounded_.resize(weights.size());
  RoundToBfloat16(follower.change, rounded_);
  WidenBfloat16(rounded_, follower.change);
  for (size_t i = 0; i < weights.size(); ++i)
    follower.shared[i] += follower.change[i];
  mailbox_.Send(master, subject, std::as_bytes(std::span(rounded_)));
}

void Reconciler::OnChange(const Message& message) {
  const int64_t chunk = message.header.key;
  mailbox_.Require(shard_.Holds(chunk) && !followers_.contains(chunk), message);
  const std::span<float> weights = Weights(chunk);
  const std::span<const float> change =
      mailbox_.Floats(message, weights.size(), widened_);
  for (size_t i = 0; i < weights.size(); ++i) weights[i] += change[i];
  shard_.Write(chunk, 0, 0, weights);
  // An exact change, as in a flush, gets an exact answer.
  const Subject subject{MessageKind::kMerged, chunk};
  if (message.payload.size() == weights.size_bytes()) {
    mailbox_.Send(message.header.from, subject, std::as_bytes(weights));
  } else {
    mailbox_.SendFloats(message.header.from, subject, weights);
  }
}

void Reconciler::OnMerged(const Message& message) {
  const int64_t chunk = message.header.key;
  mailbox_.Require(followers_.contains(chunk) && followers_[chunk].asking,
                   message);
  Follower& follower = followers_[chunk];
  const std::span<float> weights = Weights(chunk);
  const std::span<const float> merged =
      mailbox_.Floats(message, weights.size(), widened_);
  for (size_t i = 0; i < weights.size(); ++i) {
    weights[i] = merged[i] + (weights[i] - follower.shared[i]);
    follower.shared[i] = merged[i];
  }
  shard_.Write(chunk, 0, 0, weights);
  follower.asking = false;
  --asking_;
  AskIfDue(chunk, follower);
  AnswerFlush();
}

std::span<float> Reconciler::Weights(int64_t chunk) {
  weights_.resize(shard_.Values(chunk).size());
  shard_.Read(chunk, 0, 0, weights_);
  return weights_;
}

void Reconciler::AnswerFlush() {
  if (!flushing_ || asking_ > 0) return;
  flushing_ = false;
  mailbox_.Send(NodeMap::Main(0), {MessageKind::kServed});
}

}  // namespace singa
