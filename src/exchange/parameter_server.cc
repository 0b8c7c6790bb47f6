#include "exchange/parameter_server.h"

#include <algorithm>

#include "exchange/shard_service.h"
#include "optim/staleness.h"

namespace singa {

ParameterServer::ParameterServer(const Network& network, MemberId self,
                                 const ServerRules& rules, Device& device,
                                 InProcessPeers in_process)
    : mailbox_(network, network.nodes.Server(self)),
      rules_(rules),
      in_process_(std::move(in_process)),
      bucket_store_(rules.buckets, self.index, rules.update, device,
                    {in_process_.weights}, rules.user_update, rules.momenta),
      sum_(device.Allocate(rules.buckets.step() * kFloatBytes)),
      sync_(mailbox_, self, bucket_store_, rules.sync_freq, rules.update),
      widened_(rules.workers) {
  if (rules.outer) outer_.emplace(mailbox_, bucket_store_, *rules.outer);
}

void ParameterServer::Run() {
  while (true) {
    Message message = mailbox_.Next();
    if (outer_ && message.header.from != NodeMap::Main(0)) {
      outer_->OnMessage(SenderOf(message).group, message);
      continue;
    }
    switch (KindOf(message)) {
      case MessageKind::kGradient:
        OnGradient(std::move(message));
        break;
      case MessageKind::kFetch:
        for (const int64_t bucket : bucket_store_.held())
          SendWeights(SenderOf(message).group, bucket);
        break;
      case MessageKind::kChange:
        sync_.OnChange(message);
        break;
      case MessageKind::kMerged:
        sync_.OnMerged(message);
        break;
      case MessageKind::kSyncServerGroups:
        sync_.Flush();
        break;
      case MessageKind::kWrite:
      case MessageKind::kRead:
        if (const BucketPart part =
                ServeBucket(mailbox_, message, bucket_store_);
            KindOf(message) == MessageKind::kWrite && part.slot == 0)
          sync_.NoteWritten(part.bucket, part.first, part.count);
        break;
      case MessageKind::kLost:
      case MessageKind::kRejoin:
        OnLostOrRejoin(message);
        break;
      default:
        mailbox_.Require(false, message);
    }
  }
}

MemberId ParameterServer::SenderOf(const Message& message) const {
  const NodeMap& nodes = mailbox_.nodes();
  const NodeId from = message.header.from;
  mailbox_.Require(from >= nodes.Worker({0, 0}) && from < nodes.Server({0, 0}),
                   message);
  return nodes.WorkerAt(from);
}

void ParameterServer::OnLostOrRejoin(const Message& message) {
  const NodeMap& nodes = mailbox_.nodes();
  mailbox_.Require(message.header.key > 0 &&
                       message.header.key < nodes.topology().processes(),
                   message);
  const auto rank = static_cast<int>(message.header.key);
  if (KindOf(message) == MessageKind::kRejoin) {
    mailbox_.transport().Readmit(rank, std::string(TextOf(message)));
  } else {
    mailbox_.transport().Drop(rank);
    for (const MemberId worker : nodes.WorkersOf(rank)) {
      pending_.erase(pending_.lower_bound({worker.group, 0}),
                     pending_.lower_bound({worker.group + 1, 0}));
      if (outer_) outer_->OnLost(worker.group);
    }
  }
  mailbox_.Send(message.header.from, {MessageKind::kServed});
}

Buckets::Range ParameterServer::WorkersOf(int64_t bucket) const {
  const int owner = rules_.buckets.OwnerOf(bucket);
  return owner == kEveryWorker ? Buckets::Range{0, rules_.workers}
                               : Buckets::Range{owner, owner + 1};
}

// Each group's gradients are kept apart, and make one update once all are here.
void ParameterServer::OnGradient(Message message) {
  const Header header = message.header;
  const int64_t bucket = header.key;
  const MemberId worker = SenderOf(message);
  mailbox_.Require(bucket_store_.Holds(bucket), message);
  const Buckets::Range users = WorkersOf(bucket);
  mailbox_.Require(worker.index >= users.first && worker.index < users.end,
                   message);
  PendingGradients& pending = pending_[{worker.group, bucket}];
  pending.gradients.resize(users.size());
  pending.gradients[worker.index - users.first] = std::move(message);
  if (++pending.arrived < users.size()) return;

  bucket_store_.Apply(bucket, SumGradients(worker.group, bucket, pending),
                      RateOf(worker.group, bucket, header.number),
                      worker.group % rules_.momenta);
  pending.gradients.clear();
  pending.arrived = 0;
  SendWeights(worker.group, bucket);
  sync_.NoteUpdate(bucket);
}

float ParameterServer::RateOf(int group, int64_t bucket, int64_t step) {
  const float rate = rules_.schedule.Rate(step);
  if (!mailbox_.nodes().topology().compensates_staleness) return rate;
  return rate * StaleRateFactor(bucket_store_.Version(bucket) -
                                    sent_versions_[{group, bucket}],
                                step);
}

// Even a single term is copied, since a message is not padded as a tensor.
float* ParameterServer::SumGradients(int group, int64_t bucket,
                                     const PendingGradients& pending) {
  auto* const sum = reinterpret_cast<float*>(sum_.get());
  if (in_process_.copier) {
    in_process_.copier->SumGradients(group, bucket, sum);
    return sum;
  }
  const size_t count = bucket_store_.Values(bucket).size();
  terms_.resize(pending.gradients.size());
  for (size_t i = 0; i < terms_.size(); ++i)
    terms_[i] =
        mailbox_.Floats(pending.gradients[i], count, widened_[i]).data();
  SumInOrder(terms_, {sum, count});
  return sum;
}

void ParameterServer::SendWeights(int group, int64_t bucket) {
  if (in_process_.copier)
    in_process_.copier->SendWeights(group, bucket,
                                    bucket_store_.Values(bucket));
  const NodeMap& nodes = mailbox_.nodes();
  const Subject subject{MessageKind::kWeights,
                        group * rules_.buckets.size() + bucket,
                        bucket_store_.Version(bucket)};
  sent_versions_[{group, bucket}] = bucket_store_.Version(bucket);
  const std::span<const float> weights = bucket_store_.Values(bucket);
  const Buckets::Range users = WorkersOf(bucket);
  NodeId last = -1;
  for (auto index = static_cast<int>(users.first); index < users.end; ++index) {
    const NodeId replica = nodes.Replica({group, index});
    if (std::exchange(last, replica) == replica) continue;
    if (in_process_.copier || replica == in_process_.replica) {
      mailbox_.Send(replica, subject);
    } else if (nodes.topology().worker_groups == 1 &&
               !mailbox_.UsesBfloat16(replica)) {
      // The next update needs a gradient from every worker that gets these
      // weights, so they stay unchanged on the way.
      mailbox_.SendZeroCopy(replica, subject, std::as_bytes(weights));
    } else {
      // Another group's update may come while these weights are on their way.
      // What rounding drops stays in the bucket store, so it does not add up.
      mailbox_.SendFloats(replica, subject, weights);
    }
  }
}

}  // namespace singa
