#include "exchange/server.h"

#include <algorithm>

namespace singa {

Server::Server(const Network& network, MemberId self, const ServerRules& rules,
               Device& device, Shortcuts shortcuts)
    : mailbox_(network, network.nodes.Server(self)),
      rules_(rules),
      shortcuts_(std::move(shortcuts)),
      shard_(rules.chunks, self.index, rules.update, device, shortcuts_.weights,
             rules.user_update),
      reconciler_(mailbox_, self, shard_, rules.sync_freq),
      widened_(rules.workers) {}

void Server::Run() {
  while (true) {
    Message message = mailbox_.Next();
    switch (KindOf(message)) {
      case MessageKind::kGradient:
        OnGradient(std::move(message));
        break;
      case MessageKind::kFetch:
        for (const int64_t chunk : shard_.held())
          Answer(SenderOf(message).group, chunk);
        break;
      case MessageKind::kChange:
        reconciler_.OnChange(message);
        break;
      case MessageKind::kMerged:
        reconciler_.OnMerged(message);
        break;
      case MessageKind::kReconcile:
        reconciler_.Flush();
        break;
      case MessageKind::kWrite:
      case MessageKind::kRead:
        OnWriteOrRead(message);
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

MemberId Server::SenderOf(const Message& message) const {
  const NodeMap& nodes = mailbox_.nodes();
  const NodeId from = message.header.from;
  mailbox_.Require(from >= nodes.Worker({0, 0}) && from < nodes.Server({0, 0}),
                   message);
  return nodes.WorkerAt(from);
}

void Server::OnLostOrRejoin(const Message& message) {
  const NodeMap& nodes = mailbox_.nodes();
  mailbox_.Require(message.header.key > 0 &&
                       message.header.key < nodes.topology().processes(),
                   message);
  const auto rank = static_cast<int>(message.header.key);
  if (KindOf(message) == MessageKind::kRejoin) {
    mailbox_.routes().Readmit(rank, std::string(TextOf(message)));
  } else {
    mailbox_.routes().Drop(rank);
    for (const MemberId worker : nodes.WorkersOf(rank))
      rounds_.erase(rounds_.lower_bound({worker.group, 0}),
                    rounds_.lower_bound({worker.group + 1, 0}));
  }
  mailbox_.Send(message.header.from, {MessageKind::kServed});
}

Chunks::Range Server::UsersOf(int64_t chunk) const {
  const int owner = rules_.chunks.OwnerOf(chunk);
  return owner == kEveryWorker ? Chunks::Range{0, rules_.workers}
                               : Chunks::Range{owner, owner + 1};
}

// Each group's gradients are kept apart, and make one update once all are here.
void Server::OnGradient(Message message) {
  const Header header = message.header;
  const int64_t chunk = header.key;
  const MemberId worker = SenderOf(message);
  mailbox_.Require(shard_.Holds(chunk), message);
  const Chunks::Range users = UsersOf(chunk);
  mailbox_.Require(worker.index >= users.first && worker.index < users.end,
                   message);
  Round& round = rounds_[{worker.group, chunk}];
  round.gradients.resize(users.size());
  round.gradients[worker.index - users.first] = std::move(message);
  if (++round.arrived < users.size()) return;

  SumGradients(worker.group, chunk, round);
  shard_.Update(chunk, rules_.schedule.Rate(header.number));
  round.gradients.clear();
  round.arrived = 0;
  Answer(worker.group, chunk);
  reconciler_.NoteUpdate(chunk);
}

void Server::SumGradients(int group, int64_t chunk, const Round& round) {
  if (shortcuts_.courier)
    return shortcuts_.courier->Collect(group, chunk, shard_.gradient());
  const size_t count = shard_.Values(chunk).size();
  terms_.resize(round.gradients.size());
  for (size_t i = 0; i < terms_.size(); ++i)
    terms_[i] = mailbox_.Floats(round.gradients[i], count, widened_[i]).data();
  shard_.SumGradients(chunk, terms_);
}

void Server::Answer(int group, int64_t chunk) {
  if (shortcuts_.courier)
    shortcuts_.courier->Deliver(group, chunk, shard_.Values(chunk));
  const NodeMap& nodes = mailbox_.nodes();
  const Subject subject{MessageKind::kWeights,
                        group * rules_.chunks.size() + chunk,
                        shard_.Version(chunk)};
  const std::span<const float> weights = shard_.Values(chunk);
  const Chunks::Range users = UsersOf(chunk);
  NodeId last = -1;
  for (auto index = static_cast<int>(users.first); index < users.end; ++index) {
    const NodeId replica = nodes.Replica({group, index});
    if (std::exchange(last, replica) == replica) continue;
    if (shortcuts_.courier || replica == shortcuts_.replica) {
      mailbox_.Send(replica, subject);
    } else if (nodes.topology().worker_groups == 1 &&
               !mailbox_.Rounds(replica)) {
      // The next update needs a gradient from each who gets this.
      mailbox_.Lend(replica, subject, std::as_bytes(weights));
    } else {
      // Another group's update may come while this is on its way. What rounding
      // drops stays in the shard, so it does not add up.
      mailbox_.SendFloats(replica, subject, weights);
    }
  }
}

void Server::OnWriteOrRead(const Message& message) {
  const Chunks& chunks = rules_.chunks;
  const Header& header = message.header;
  const int64_t each_slot = chunks.size() * chunks.step();
  mailbox_.Require(header.key >= 0 && header.key < shard_.slots() * each_slot,
                   message);
  const auto slot = static_cast<int>(header.key / each_slot);
  const int64_t chunk = header.key % each_slot / chunks.step();
  const int64_t first = header.key % chunks.step();
  const bool writes = KindOf(message) == MessageKind::kWrite;
  const int64_t count =
      writes ? std::ssize(message.As<float>()) : header.number;
  mailbox_.Require(shard_.Holds(chunk) && count >= 0 &&
                       count <= chunks.ValuesOf(chunk).size() - first,
                   message);

  std::vector<float> read(writes ? 0 : count);
  if (writes) {
    shard_.Write(chunk, slot, first, message.As<float>());
    shard_.Version(chunk) = header.number;
    if (slot == 0) reconciler_.NoteWritten(chunk, first, count);
  } else {
    shard_.Read(chunk, slot, first, read);
  }
  mailbox_.Send(header.from, {MessageKind::kServed},
                std::as_bytes(std::span(read)));
}

}  // namespace singa
