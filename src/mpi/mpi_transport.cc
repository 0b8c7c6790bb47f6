#include "mpi/mpi_transport.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>
#include <utility>

#include "base/error.h"
#include "base/text.h"

namespace singa {
namespace {

// The payload of an MpiTag::kCredit.
struct Credit {
  int64_t job_id = 0;
  int64_t node = 0;
  uint64_t read = 0;
};

// Far deadlines, in either direction, overflow inside wait_until.
void WaitUntil(std::condition_variable& changed,
               std::unique_lock<std::mutex>& lock,
               Transport::Clock::time_point deadline, const auto& is_ready) {
  for (auto now = Transport::Clock::now(); !is_ready();
       now = Transport::Clock::now()) {
    if (now >= deadline) return;
    changed.wait_until(lock, std::min(deadline, now + std::chrono::hours(1)));
  }
}

}  // namespace

MpiTransport::MpiTransport(MpiProgressThread& progress, MpiOptions options)
    : progress_(progress),
      options_(std::move(options)),
      rank_(progress.world().rank),
      reader_(options_.job_id, rank_, options_.node_ranks),
      outboxes_(options_.node_ranks.size()) {
  for (NodeId node = 0; node < std::ssize(outboxes_); ++node) {
    if (options_.node_ranks[node] == rank_) inboxes_.try_emplace(node);
  }
  progress.Add(*this);
}

void MpiTransport::Post(NodeId to, const Header& header,
                        std::span<const std::byte> payload, bool copy) {
  const Clock::time_point deadline = Clock::now() + options_.patience;
  const int rank = options_.node_ranks.at(to);
  if (payload.size() > kMaxPayloadBytes) {
    throw RunError(fmt::format(
        "a message of {} for rank {} is over the limit of {}",
        BytesText(std::ssize(payload)), rank, BytesText(kMaxPayloadBytes)));
  }
  const RawMessage body =
      copy ? RawMessage::Copy(rank, MpiTag::kPayload, payload)
           : RawMessage{rank, MpiTag::kPayload, payload, nullptr};

  std::unique_lock lock(mutex_);
  Outbox& outbox = outboxes_[to];
  const auto has_room = [&] {
    return outbox.sent - outbox.read < kMostUnreadMessages;
  };
  WaitUntil(granted_, lock, deadline, [&] { return has_room() || end_; });
  if (!has_room()) {
    if (end_) std::rethrow_exception(end_);
    throw RunError(fmt::format(
        "rank {} has not taken the messages of rank {} for {:g} s. If it is "
        "only slow, raise cluster.timeout_s",
        rank, rank_, std::chrono::duration<double>(options_.patience).count()));
  }
  // The lock keeps messages in the order of their sequence numbers.
  const uint64_t sequence = outbox.sent++;
  if (rank == rank_)
    return Put({to, rank_, sequence, {header, body.bytes, body.owner}});
  const FrameHead head{.envelope = {.rank = rank_,
                                    .job_id = options_.job_id,
                                    .sequence = sequence,
                                    .header = header},
                       .to = to,
                       .payload_bytes = static_cast<uint32_t>(payload.size())};
  const auto bytes =
      std::make_shared<std::vector<std::byte>>(WriteFrame(head, payload));
  const RawMessage frame{rank, MpiTag::kFrame, *bytes, bytes};
  if (head.is_inline()) return progress_.Send({frame});
  progress_.Send({frame, body});
}

std::optional<Message> MpiTransport::Receive(NodeId at,
                                             Clock::time_point deadline) {
  std::unique_lock lock(mutex_);
  Inbox& inbox = inboxes_.at(at);
  WaitUntil(inbox.filled, lock, deadline,
            [&] { return !inbox.deliveries.empty() || end_; });
  if (end_) std::rethrow_exception(end_);
  if (inbox.deliveries.empty()) return std::nullopt;
  FrameReader::Delivery next = std::move(inbox.deliveries.front());
  inbox.deliveries.pop_front();
  if (const uint64_t due = inbox.read[next.rank]++; next.sequence != due) {
    throw RunError(fmt::format(
        "messages from rank {} to rank {} were damaged in MPI: number {} came "
        "instead of {}. Check the network, then use -resume",
        next.rank, rank_, next.sequence, due));
  }
  if (const Credit credit{options_.job_id, at, next.sequence + 1};
      credit.read % kMessagesPerCredit == 0) {
    if (next.rank == rank_) {
      Grant(at, credit.read);
    } else {
      progress_.Send({RawMessage::Copy(next.rank, MpiTag::kCredit,
                                       std::as_bytes(std::span(&credit, 1)))});
    }
  }
  return std::move(next.message);
}

void MpiTransport::Interrupt() {
  const std::lock_guard lock(mutex_);
  end_ = std::make_exception_ptr(Interrupted());
  WakeAll();
}

void MpiTransport::Close(std::span<const NodeId> flush,
                         std::chrono::milliseconds patience) {
  progress_.Remove(*this);
  progress_.Drain(patience, [&](const RawMessage& raw) {
    return !raw.owner || std::ranges::any_of(flush, [&](NodeId node) {
      return options_.node_ranks.at(node) == raw.rank;
    });
  });
}

void MpiTransport::OnMessage(const RawMessage& raw) {
  const std::lock_guard lock(mutex_);
  if (auto delivery = reader_.Read(raw)) Put(std::move(*delivery));
  if (raw.tag != MpiTag::kCredit || raw.bytes.size() != sizeof(Credit)) return;
  Credit credit;
  std::memcpy(&credit, raw.bytes.data(), sizeof(credit));
  if (credit.job_id == options_.job_id && credit.node >= 0 &&
      credit.node < std::ssize(outboxes_) &&
      options_.node_ranks[credit.node] == raw.rank)
    Grant(static_cast<NodeId>(credit.node), credit.read);
}

void MpiTransport::OnFailure(const std::exception_ptr& failure) {
  const std::lock_guard lock(mutex_);
  if (!end_) end_ = failure;
  WakeAll();
}

void MpiTransport::Put(FrameReader::Delivery delivery) {
  Inbox& inbox = inboxes_.at(delivery.to);
  inbox.deliveries.push_back(std::move(delivery));
  inbox.filled.notify_one();
}

void MpiTransport::Grant(NodeId node, uint64_t read) {
  Outbox& outbox = outboxes_[node];
  outbox.read = std::clamp(read, outbox.read, outbox.sent);
  granted_.notify_all();
}

void MpiTransport::WakeAll() {
  for (auto& inbox : inboxes_) inbox.second.filled.notify_all();
  granted_.notify_all();
}

}  // namespace singa
