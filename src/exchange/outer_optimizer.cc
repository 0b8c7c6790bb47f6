#include "exchange/outer_optimizer.h"

#include <algorithm>
#include <utility>

#include "exchange/quantize.h"

namespace singa {

void OuterOptimizer::OnMessage(int group, const Message& message) {
  const int64_t bucket = message.header.key;
  const MessageKind kind = KindOf(message);
  mailbox_.Require(store_.Holds(bucket), message);
  if (kind == MessageKind::kFetch)
    return Admit(group, message.header.from, bucket);
  Round& round = rounds_[bucket];
  // The ranks of a lost group are dropped one by one.
  if (!round.members.contains(group)) return;
  Member& member = round.members[group];
  if (kind == MessageKind::kHurry)
    return EndRound(bucket, /*waits_for_all=*/!member.waits);
  round.sum.resize(member.known.size());
  round.late_sum.resize(member.known.size());
  mailbox_.Require(message.payload.size() == QuantizedBytes(round.sum.size()),
                   message);
  AddDequantized(message.payload, member.is_late ? round.late_sum : round.sum);
  if (!member.is_late) round.step = message.header.number;
  if (!std::exchange(member.waits, true)) ++round.changes;
  if (kind == MessageKind::kLastChange) {
    round.members.erase(group);
    mailbox_.Send(message.header.from, {MessageKind::kServed});
  }
  EndRound(bucket, /*waits_for_all=*/true);
}

void OuterOptimizer::OnLost(int group) {
  for (auto& [bucket, round] : rounds_) {
    if (round.members.erase(group) > 0)
      EndRound(bucket, /*waits_for_all=*/true);
  }
}

// Group 0 keeps its own weights, so it must know the outer ones exactly. The
// others begin from the rounded ones.
void OuterOptimizer::Admit(int group, NodeId node, int64_t bucket) {
  const std::span<const float> weights = store_.Values(bucket);
  Member& member =
      rounds_[bucket].members[group] = {node, {weights.begin(), weights.end()}};
  const Subject subject{MessageKind::kWeights, bucket};
  if (group == 0) return mailbox_.Send(node, subject, std::as_bytes(weights));
  const std::vector<Bfloat16> rounded(weights.begin(), weights.end());
  member.known = std::vector<float>(rounded.begin(), rounded.end());
  mailbox_.Send(node, subject, std::as_bytes(std::span(rounded)));
}

void OuterOptimizer::EndRound(int64_t bucket, bool waits_for_all) {
  Round& round = rounds_[bucket];
  const bool all_wait = std::ranges::all_of(
      round.members, [](const auto& each) { return each.second.waits; });
  if (round.changes == 0 || (waits_for_all && !all_wait)) return;
  const std::span<float> weights = store_.Values(bucket);
  const std::span<float> momentum = store_.Values(bucket, 1);
  const auto changes = static_cast<float>(std::exchange(round.changes, 0));
  const float groups =
      std::max(changes, static_cast<float>(round.members.size()));
  // No group is left to train on from the last round, so that only averages.
  const bool is_last = round.members.empty();
  const float rate = is_last ? 1 : rule_.rate;
  const std::optional<int64_t> timely = std::exchange(round.step, {});
  const bool has_momentum = timely && !is_last;
  const float decay = has_momentum ? rule_.momentum(*timely) : 0;
  for (size_t i = 0; i < weights.size(); ++i) {
    const float mean = std::exchange(round.sum[i], 0) / changes;
    float step = mean + std::exchange(round.late_sum[i], 0) / groups;
    if (has_momentum) {
      momentum[i] = decay * momentum[i] + mean;
      step += decay * momentum[i];
    }
    weights[i] += rate * step;
  }
  std::vector<float> news(weights.size());
  for (auto& [group, member] : round.members) {
    member.is_late = !std::exchange(member.waits, false);
    if (member.is_late) continue;
    for (size_t i = 0; i < news.size(); ++i)
      news[i] = weights[i] - member.known[i];
    mailbox_.Send(member.node, {MessageKind::kMerged, bucket}, Quantize(news));
    for (size_t i = 0; i < news.size(); ++i) member.known[i] += news[i];
  }
}

}  // namespace singa
