#include "exchange/server_group_sync.h"

#include <utility>

#include "optim/staleness.h"

namespace singa {

ServerGroupSync::ServerGroupSync(Mailbox& mailbox, MemberId self,
                                 BucketStore& bucket_store, int64_t sync_freq,
                                 const UpdateRule& rule)
    : mailbox_(mailbox),
      self_(self),
      bucket_store_(bucket_store),
      sync_freq_(sync_freq),
      rule_(rule) {
  for (const int64_t bucket : bucket_store.held()) {
    if (MasterGroup(bucket) == self.group) continue;
    followers_[bucket].shared.resize(bucket_store.Values(bucket).size());
    followers_[bucket].change.resize(bucket_store.Values(bucket).size());
  }
}

int ServerGroupSync::MasterGroup(int64_t bucket) const {
  const Topology& topology = mailbox_.nodes().topology();
  return static_cast<int>(bucket / topology.servers_per_group %
                          topology.server_groups);
}

void ServerGroupSync::NoteWritten(int64_t bucket, int64_t first,
                                  int64_t count) {
  const auto follower = followers_.find(bucket);
  if (follower == followers_.end()) return;
  bucket_store_.Read(bucket, 0, first,
                     std::span(follower->second.shared).subspan(first, count));
}

void ServerGroupSync::NoteUpdate(int64_t bucket) {
  const auto found = followers_.find(bucket);
  if (found == followers_.end()) {
    ++masters_[bucket].updates;
    return;
  }
  Follower& follower = found->second;
  follower.due |= ++follower.unsent >= sync_freq_;
  SendChangeIfDue(bucket, follower);
}

void ServerGroupSync::Flush() {
  flushing_ = true;
  for (auto& [bucket, follower] : followers_) {
    follower.due = true;
    SendChangeIfDue(bucket, follower);
  }
  AnswerFlush();
}

// A bucket has one change in flight at most, so that changes do not pile up on
// a slow link.
void ServerGroupSync::SendChangeIfDue(int64_t bucket, Follower& follower) {
  if (!follower.due || follower.awaits_merge) return;
  const std::span<const float> weights = bucket_store_.CopyOfWeights(bucket);
  for (size_t i = 0; i < weights.size(); ++i)
    follower.change[i] = weights[i] - follower.shared[i];

  follower.due = false;
  follower.awaits_merge = true;
  ++pending_merges_;
  const NodeId master =
      mailbox_.nodes().Server({MasterGroup(bucket), self_.index});
  const Subject subject{MessageKind::kChange, bucket,
                        std::exchange(follower.unsent, 0)};
  if (flushing_ || !mailbox_.UsesBfloat16(master)) {
    std::copy(weights.begin(), weights.end(), follower.shared.begin());
    return mailbox_.SendZeroCopy(master, subject,
                                 std::as_bytes(std::span(follower.change)));
  }
  // Error feedback: what rounding drops is still a change that was not sent.
  scratch_.assign(weights.size(), 0);
  mailbox_.SendFloats(master, subject, follower.change, scratch_);
  for (size_t i = 0; i < weights.size(); ++i)
    follower.shared[i] = weights[i] - scratch_[i];
}

float ServerGroupSync::WeighChange(const Header& header) {
  Master& master = masters_[header.key];
  master.updates += header.number;
  const int64_t meanwhile =
      master.updates -
      std::exchange(master.answered_at[header.from], master.updates);
  if (!mailbox_.nodes().topology().compensates_staleness || header.number == 0)
    return 1;
  return ChangeFactor(
      rule_, static_cast<float>(header.number) / static_cast<float>(meanwhile));
}

void ServerGroupSync::OnChange(const Message& message) {
  const int64_t bucket = message.header.key;
  mailbox_.Require(bucket_store_.Holds(bucket) &&
                       !followers_.contains(bucket) &&
                       message.header.number >= 0,
                   message);
  const std::span<float> weights = bucket_store_.CopyOfWeights(bucket);
  const std::span<const float> change =
      mailbox_.Floats(message, weights.size(), scratch_);
  const float factor = WeighChange(message.header);
  for (size_t i = 0; i < weights.size(); ++i) weights[i] += factor * change[i];
  bucket_store_.Write(bucket, 0, 0, weights);
  // An exact change, as in a flush, gets an exact answer.
  const Subject subject{MessageKind::kMerged, bucket};
  if (message.payload.size() == weights.size_bytes()) {
    mailbox_.Send(message.header.from, subject, std::as_bytes(weights));
  } else {
    mailbox_.SendFloats(message.header.from, subject, weights);
  }
}

void ServerGroupSync::OnMerged(const Message& message) {
  const int64_t bucket = message.header.key;
  mailbox_.Require(
      followers_.contains(bucket) && followers_[bucket].awaits_merge, message);
  Follower& follower = followers_[bucket];
  const std::span<float> weights = bucket_store_.CopyOfWeights(bucket);
  const std::span<const float> merged =
      mailbox_.Floats(message, weights.size(), scratch_);
  for (size_t i = 0; i < weights.size(); ++i) {
    weights[i] = merged[i] + (weights[i] - follower.shared[i]);
    follower.shared[i] = merged[i];
  }
  bucket_store_.Write(bucket, 0, 0, weights);
  follower.awaits_merge = false;
  --pending_merges_;
  SendChangeIfDue(bucket, follower);
  AnswerFlush();
}

void ServerGroupSync::AnswerFlush() {
  if (!flushing_ || pending_merges_ > 0) return;
  flushing_ = false;
  mailbox_.Send(NodeMap::Main(0), {MessageKind::kServed});
}

}  // namespace singa
