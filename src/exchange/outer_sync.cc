#include "exchange/outer_sync.h"

#include <algorithm>
#include <utility>

#include "exchange/quantize.h"

namespace singa {

void OuterSync::Join() {
  if (std::exchange(has_joined_, true)) return;
  for (const int64_t bucket : own_.held())
    mailbox_.Send(ServerOf(bucket), {MessageKind::kFetch, bucket});
  for (const int64_t bucket : own_.held()) {
    const Message message =
        mailbox_.Await(MessageKind::kWeights, ServerOf(bucket));
    std::vector<float>& base = fragments_[bucket].base;
    base.resize(own_.Values(bucket).size());
    if (message.payload.size() == base.size() * sizeof(float)) {
      std::ranges::copy(message.As<float>(), base.begin());
    } else {
      std::ranges::transform(mailbox_.Values<Bfloat16>(message, base.size()),
                             base.begin(), &Bfloat16::operator float);
      own_.Write(bucket, 0, 0, base);
    }
  }
}

void OuterSync::AfterUpdate(int64_t bucket, int64_t step,
                            Staleness& staleness) {
  Fragment& fragment = fragments_.at(bucket);
  // The first changes are spread over a period, and so are all later ones.
  if (!fragment.sent_at)
    fragment.sent_at =
        step - 1 - (step + bucket * period_ / outer_.size()) % period_;
  const int64_t waited = step - *fragment.sent_at;
  while (!fragment.sent.empty() && !fragment.answer) {
    const auto message = mailbox_.Poll(MessageKind::kMerged, ServerOf(bucket));
    if (!message) break;
    const auto answered = fragments_.find(message->header.key);
    mailbox_.Require(answered != fragments_.end() &&
                         message->payload.size() ==
                             QuantizedBytes(answered->second.sent.size()),
                     *message);
    answered->second.answer = message;
  }
  if (const auto answer = std::exchange(fragment.answer, std::nullopt)) {
    const std::span<float> weights = own_.CopyOfWeights(bucket);
    AddDequantized(answer->payload, fragment.base);
    AddDequantized(answer->payload, weights);
    for (size_t i = 0; i < weights.size(); ++i) weights[i] -= fragment.sent[i];
    own_.Write(bucket, 0, 0, weights);
    fragment.sent.clear();
    staleness.Add(waited);
  }
  if (!fragment.sent.empty() && waited == period_ / 2 + 1)
    mailbox_.Send(ServerOf(bucket), {MessageKind::kHurry, bucket});
  if (!fragment.sent.empty() || waited < period_ || step + 1 == end_) return;
  SendChange(MessageKind::kChange, bucket, step);
  fragment.sent_at = step;
}

bool OuterSync::FinishAfter(int64_t step) {
  if (step + 1 != end_ || !has_joined_ || std::exchange(has_finished_, true))
    return false;
  for (const int64_t bucket : own_.held())
    SendChange(MessageKind::kLastChange, bucket, step);
  for (const int64_t bucket : own_.held())
    mailbox_.Await(MessageKind::kServed, ServerOf(bucket));
  return true;
}

void OuterSync::SendChange(MessageKind kind, int64_t bucket, int64_t step) {
  Fragment& fragment = fragments_.at(bucket);
  const std::span<const float> weights = own_.CopyOfWeights(bucket);
  // Only a last change may follow one that has no answer yet.
  fragment.sent.resize(weights.size());
  for (size_t i = 0; i < weights.size(); ++i)
    fragment.sent[i] = weights[i] - fragment.base[i] - fragment.sent[i];
  mailbox_.Send(ServerOf(bucket), {kind, bucket, step},
                Quantize(fragment.sent));
}

}  // namespace singa
