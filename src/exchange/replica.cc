#include "exchange/replica.h"

#include <algorithm>

namespace singa {

Replica::Replica(const Network& network, NodeId node, const Buckets& buckets,
                 std::span<float> weights)
    : mailbox_(network, node),
      buckets_(buckets),
      weights_(weights),
      versions_(buckets.size()) {}

TrainedBuffers Replica::BuffersOf(int worker) const {
  const auto shards = shards_.find(worker);
  return {weights_,
          shards == shards_.end() ? std::span<float>() : shards->second};
}

void Replica::Run() {
  try {
    while (true) Store(mailbox_.Next());
  } catch (...) {
    const std::lock_guard lock(mutex_);
    ended_ = true;
    changed_.notify_all();
    throw;
  }
}

void Replica::Store(const Message& message) {
  const int64_t key = message.header.key;
  const int64_t groups = mailbox_.nodes().topology().worker_groups;
  mailbox_.Require(KindOf(message) == MessageKind::kWeights && key >= 0 &&
                       key < groups * buckets_.size(),
                   message);
  const int64_t bucket = key % buckets_.size();
  const std::span<float> values =
      buckets_.In(BuffersOf(buckets_.OwnerOf(bucket)), bucket);
  if (!message.payload.empty() && !values.empty()) {
    std::copy_n(mailbox_.Floats(message, values.size(), widened_).begin(),
                values.size(), values.begin());
  }
  {
    const std::lock_guard lock(mutex_);
    Answers& answers =
        AnswersTo(static_cast<int>(key / buckets_.size()), bucket);
    ++answers.count;
    answers.version = versions_[bucket] = message.header.number;
  }
  changed_.notify_all();
}

Replica::Versions Replica::Await(int group, int64_t bucket, int64_t answers) {
  std::unique_lock lock(mutex_);
  const Answers& had = AnswersTo(group, bucket);
  changed_.wait(lock, [&] { return had.count >= answers || ended_; });
  if (ended_) throw Interrupted();
  return {had.version, versions_[bucket]};
}

Replica::Answers& Replica::AnswersTo(int group, int64_t bucket) {
  return answers_.try_emplace(group, buckets_.size()).first->second[bucket];
}

}  // namespace singa
