#include "train/distributed/remote_coordinator_client.h"

#include <vector>

#include "exchange/shard_service.h"
#include "proto/job.pb.h"
#include "train/distributed/wire.h"

namespace singa {
namespace {

constexpr NodeId kCoordinator = NodeMap::Main(0);

}  // namespace

Message RemoteCoordinatorClient::Await(MessageKind kind) {
  while (true) {
    Message message = mailbox_.Await(std::nullopt, kCoordinator);
    if (KindOf(message) == kind) return message;
    if (buckets_ != nullptr && (KindOf(message) == MessageKind::kWrite ||
                                KindOf(message) == MessageKind::kRead)) {
      ServeBucket(mailbox_, message, *buckets_);
      continue;
    }
    // A pause request may have crossed the BarrierRequest, which has answered
    // it.
    mailbox_.Require(KindOf(message) == MessageKind::kPause ||
                         ServeShard(mailbox_, message, store_),
                     message);
  }
}

GroupState RemoteCoordinatorClient::AwaitStart() {
  GroupState state = DecodeGroupState(TextOf(Await(MessageKind::kBegin)));
  if (self_.group != 0) FetchFixed(mailbox_, store_);
  return state;
}

void RemoteCoordinatorClient::Leave(int signal) {
  mailbox_.Send(kCoordinator, {MessageKind::kLeft, signal});
  mailbox_.Retire();
}

void RemoteCoordinatorClient::Publish(const Report& report) {
  mailbox_.Send(kCoordinator, {MessageKind::kReport}, BytesOf(Encode(report)));
}

void RemoteCoordinatorClient::SetRejoinPoint(const GroupState& state) {
  mailbox_.Send(kCoordinator, {MessageKind::kRejoinPoint},
                BytesOf(Encode(state)));
}

bool RemoteCoordinatorClient::PauseRequested(int64_t step) {
  if (!admitted_ || mailbox_.Poll(MessageKind::kPause, kCoordinator))
    return true;
  if (mailbox_.nodes().topology().worker_groups == 1) return false;
  return job_.cluster().has_max_staleness() ||
         (self_.group == 0 && step == job_.warmup_steps());
}

bool RemoteCoordinatorClient::Barrier(const BarrierRequest& request) {
  const std::span<float> statistics = store_.Statistics();
  const int64_t bytes = std::ssize(std::as_bytes(statistics));
  if (self_.index == 0) {
    std::vector<std::byte> copy(bytes);
    if (bytes > 0)
      store_.device().Download(statistics.data(), bytes, copy.data());
    mailbox_.Send(kCoordinator, {MessageKind::kStatistics}, copy);
    mailbox_.Send(kCoordinator, {MessageKind::kBarrier},
                  BytesOf(Encode(request)));
  }
  const Message agreed = Await(MessageKind::kStatistics);
  const std::span<const float> values =
      mailbox_.Values<float>(agreed, statistics.size());
  if (bytes > 0)
    store_.device().Upload(values.data(), bytes, statistics.data());
  const Message release = Await(MessageKind::kRelease);
  admitted_ = true;
  return release.header.key != 0;
}

}  // namespace singa
