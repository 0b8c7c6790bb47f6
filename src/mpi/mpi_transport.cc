#include "mpi/mpi_transport.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "base/error.h"

namespace singa {

MpiTransport::MpiTransport(MpiProgressThread& progress, MpiOptions options)
    : progress_(progress),
      options_(std::move(options)),
      rank_(progress.world().rank),
      reader_(options_.job_id, rank_, options_.node_ranks),
      sent_(options_.node_ranks.size()) {
  for (NodeId node = 0; node < std::ssize(sent_); ++node) {
    if (options_.node_ranks[node] == rank_) inboxes_.try_emplace(node);
  }
  progress.Add(*this);
}

void MpiTransport::Post(NodeId to, const Header& header,
                        std::span<const std::byte> payload, bool copy) {
  const int rank = options_.node_ranks.at(to);
  const RawMessage body =
      copy ? RawMessage::Copy(rank, MpiTag::kPayload, payload)
           : RawMessage{rank, MpiTag::kPayload, payload, nullptr};

  // The lock keeps messages in the order of their sequence numbers.
  const std::lock_guard lock(mutex_);
  const uint64_t sequence = sent_[to]++;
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
  // Far deadlines, in either direction, overflow inside wait_until.
  for (auto now = Clock::now();
       inbox.deliveries.empty() && !end_ && now < deadline; now = Clock::now())
    inbox.filled.wait_until(lock,
                            std::min(deadline, now + std::chrono::hours(1)));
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
  return std::move(next.message);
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
}

void MpiTransport::OnFailure(const std::exception_ptr& failure) {
  const std::lock_guard lock(mutex_);
  if (!end_) end_ = failure;
  for (auto& inbox : inboxes_) inbox.second.filled.notify_all();
}

void MpiTransport::Put(FrameReader::Delivery delivery) {
  Inbox& inbox = inboxes_.at(delivery.to);
  inbox.deliveries.push_back(std::move(delivery));
  inbox.filled.notify_one();
}

}  // namespace singa
