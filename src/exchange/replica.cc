#include "exchange/replica.h"

#include <algorithm>

namespace singa {

Replica::Replica(const Network& network, NodeId node, const Chunks& chunks,
                 std::span<float> weights)
    : mailbox_(network, node),
      chunks_(chunks),
      weights_(weights),
      versions_(chunks.size()) {}

TrainedRows Replica::RowsOf(int worker) const {
  const auto pieces = pieces_.find(worker);
  return {weights_,
          pieces == pieces_.end() ? std::span<float>() : pieces->second};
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
                       key < groups * chunks_.size(),
                   message);
  const int64_t chunk = key % chunks_.size();
  const std::span<float> values =
      chunks_.In(RowsOf(chunks_.OwnerOf(chunk)), chunk);
  if (!message.payload.empty() && !values.empty()) {
    std::copy_n(mailbox_.Floats(message, values.size(), widened_).begin(),
                values.size(), values.begin());
  }
  {
    const std::lock_guard lock(mutex_);
    Answers& answers = AnswersTo(static_cast<int>(key / chunks_.size()), chunk);
    ++answers.count;
    answers.version = versions_[chunk] = message.header.number;
  }
  changed_.notify_all();
}

Replica::Versions Replica::Await(int group, int64_t chunk, int64_t answers) {
  std::unique_lock lock(mutex_);
  const Answers& had = AnswersTo(group, chunk);
  changed_.wait(lock, [&] { return had.count >= answers || ended_; });
  if (ended_) throw Interrupted();
  return {had.version, versions_[chunk]};
}

Replica::Answers& Replica::AnswersTo(int group, int64_t chunk) {
  return answers_.try_emplace(group, chunks_.size()).first->second[chunk];
}

}  // namespace singa
