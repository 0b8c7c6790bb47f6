#include "mpi/message_router.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>
#include <utility>

#include "base/error.h"

namespace singa {
namespace {

// Far deadlines, in either direction, overflow inside wait_until.
bool WaitUntil(std::condition_variable& changed,
               std::unique_lock<std::mutex>& lock,
               MessageRouter::Clock::time_point deadline,
               const auto& is_ready) {
  for (auto now = MessageRouter::Clock::now(); !is_ready();
       now = MessageRouter::Clock::now()) {
    if (now >= deadline) return false;
    changed.wait_until(lock, std::min(deadline, now + std::chrono::hours(1)));
  }
  return true;
}

}  // namespace

MessageRouter::MessageRouter(int64_t job_id, int rank,
                             const std::vector<int>& node_ranks)
    : job_id_(job_id),
      rank_(rank),
      node_ranks_(node_ranks),
      reader_(job_id, rank, node_ranks),
      outboxes_(node_ranks.size()) {
  for (NodeId node = 0; node < std::ssize(node_ranks); ++node) {
    if (node_ranks[node] == rank) inboxes_.try_emplace(node);
  }
}

void MessageRouter::OnMessage(const RawMessage& raw) {
  if (auto delivery = reader_.Read(raw)) {
    Put(delivery->to,
        {raw.rank, delivery->sequence, std::move(delivery->message)});
  }
  if (raw.tag != MpiTag::kCredit || raw.bytes.size() != sizeof(Credit)) return;
  Credit credit;
  std::memcpy(&credit, raw.bytes.data(), sizeof(credit));
  if (credit.job_id == job_id_ && credit.node >= 0 &&
      credit.node < std::ssize(node_ranks_) &&
      node_ranks_[credit.node] == raw.rank)
    Grant(credit);
}

void MessageRouter::OnFailure(const std::exception_ptr& failure) {
  const std::lock_guard lock(mutex_);
  failure_ = failure;
  WakeAll();
}

void MessageRouter::Interrupt() {
  const std::lock_guard lock(mutex_);
  interrupted_ = true;
  WakeAll();
}

void MessageRouter::WakeAll() {
  for (auto& inbox : inboxes_) inbox.second.filled.notify_all();
  granted_.notify_all();
  finished_.notify_all();
}

void MessageRouter::ThrowIfEnded() const {
  if (interrupted_) throw Interrupted();
  if (failure_) std::rethrow_exception(failure_);
}

std::optional<uint64_t> MessageRouter::Reserve(NodeId to,
                                               Clock::time_point deadline) {
  std::unique_lock lock(mutex_);
  Outbox& outbox = outboxes_.at(to);
  const auto has_room = [&] {
    return outbox.sent - outbox.read < kMostUnreadMessages;
  };
  WaitUntil(granted_, lock, deadline,
            [&] { return has_room() || has_ended(); });
  if (has_room()) return outbox.sent++;
  ThrowIfEnded();
  return std::nullopt;
}

void MessageRouter::Grant(const Credit& credit) {
  const std::lock_guard lock(mutex_);
  Outbox& outbox = outboxes_.at(credit.node);
  outbox.read = std::clamp(credit.read, outbox.read, outbox.sent);
  granted_.notify_all();
}

void MessageRouter::Put(NodeId at, QueuedMessage queued) {
  Inbox& inbox = inboxes_.at(at);
  {
    const std::lock_guard lock(mutex_);
    if (closed_) return;
    inbox.messages.push_back(std::move(queued));
  }
  inbox.filled.notify_one();
}

std::optional<MessageRouter::QueuedMessage> MessageRouter::Take(
    NodeId at, Clock::time_point deadline) {
  std::unique_lock lock(mutex_);
  Inbox& inbox = inboxes_.at(at);
  WaitUntil(inbox.filled, lock, deadline,
            [&] { return !inbox.messages.empty() || has_ended(); });
  ThrowIfEnded();
  if (inbox.messages.empty()) return std::nullopt;
  QueuedMessage queued = std::move(inbox.messages.front());
  inbox.messages.pop_front();
  if (const uint64_t due = inbox.read[queued.rank]++; queued.sequence != due) {
    throw RunError(fmt::format(
        "messages from rank {} to rank {} were damaged in MPI: number {} came "
        "instead of {}. Check the network, then use -resume",
        queued.rank, rank_, queued.sequence, due));
  }
  return queued;
}

int64_t MessageRouter::Begin(const PendingTransfer& transfer) {
  const std::lock_guard lock(mutex_);
  transfers_[++last_transfer_] = transfer;
  return last_transfer_;
}

void MessageRouter::Finish(int64_t transfer) {
  const std::lock_guard lock(mutex_);
  transfers_.erase(transfer);
  if (closed_) finished_.notify_all();
}

void MessageRouter::Close(std::span<const NodeId> nodes,
                          Clock::time_point deadline) {
  const auto matters = [&](const auto& entry) {
    return entry.second.borrows_memory ||
           std::ranges::count(nodes, entry.second.to) > 0;
  };
  std::unique_lock lock(mutex_);
  closed_ = true;
  WaitUntil(finished_, lock, deadline, [&] {
    return failure_ || std::ranges::none_of(transfers_, matters);
  });
}

}  // namespace singa
