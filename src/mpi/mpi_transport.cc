#include "mpi/mpi_transport.h"

#include <fmt/core.h>

#include <utility>

#include "base/error.h"
#include "base/text.h"
#include "mpi/frames.h"
#include "mpi/message_router.h"
#include "mpi/progress_thread.h"

namespace singa {
namespace {

using Bytes = std::vector<std::byte>;

void RequireWithinLimit(std::span<const std::byte> payload, int rank) {
  if (payload.size() <= kMaxPayloadBytes) return;
  throw RunError(fmt::format(
      "a message of {} for rank {} is over the limit of {}",
      BytesText(std::ssize(payload)), rank, BytesText(kMaxPayloadBytes)));
}

}  // namespace

MpiTransport::MpiTransport(MpiProgressThread& progress, MpiOptions options)
    : progress_(progress),
      options_(std::move(options)),
      rank_(progress.world().rank),
      router_(std::make_shared<MessageRouter>(options_.job_id, rank_,
                                              options_.node_ranks)),
      sending_(options_.node_ranks.size()) {
  progress.Add(router_);
}

void MpiTransport::Send(NodeId to, const Header& header,
                        std::span<const std::byte> payload) {
  RequireWithinLimit(payload, options_.node_ranks.at(to));
  const auto copy = std::make_shared<Bytes>(payload.begin(), payload.end());
  Post(to, {header, *copy, copy});
}

void MpiTransport::SendZeroCopy(NodeId to, const Header& header,
                                std::span<const std::byte> payload) {
  RequireWithinLimit(payload, options_.node_ranks.at(to));
  Post(to, {header, payload, nullptr});
}

void MpiTransport::Post(NodeId to, Message message) {
  const Clock::time_point deadline = Clock::now() + options_.patience;
  const int rank = options_.node_ranks[to];
  const std::lock_guard lock(sending_[to]);
  const std::optional<uint64_t> sequence = router_->Reserve(to, deadline);
  if (!sequence) {
    throw RunError(fmt::format(
        "rank {} has not taken the messages of rank {} for {:g} s. If it is "
        "only slow, raise cluster.timeout_s",
        rank, rank_, std::chrono::duration<double>(options_.patience).count()));
  }
  if (rank == rank_) {
    router_->Put(to, {rank_, *sequence, std::move(message)});
  } else {
    PostRemote(to, *sequence, std::move(message));
  }
}

void MpiTransport::PostRemote(NodeId to, uint64_t sequence, Message message) {
  const FrameHead head{
      .envelope = {.rank = rank_,
                   .job_id = options_.job_id,
                   .sequence = sequence,
                   .header = message.header},
      .to = to,
      .payload_bytes = static_cast<uint32_t>(message.payload.size())};
  const bool is_inline = head.is_inline();
  const auto frame = std::make_shared<Bytes>(WriteFrame(head, message.payload));
  const int64_t transfer = router_->Begin({to, !is_inline && !message.owner});
  progress_.Post([rank = options_.node_ranks[to], router = router_, transfer,
                  frame, is_inline,
                  message = std::move(message)](MpiLibrary& mpi) {
    mpi.Send(rank, static_cast<int>(MpiTag::kFrame), *frame,
             [router, transfer, frame, is_inline] {
               if (is_inline) router->Finish(transfer);
             });
    if (is_inline) return;
    mpi.Send(
        rank, static_cast<int>(MpiTag::kPayload), message.payload,
        [router, transfer, kept = message.owner] { router->Finish(transfer); });
  });
}

std::optional<Message> MpiTransport::Receive(NodeId at,
                                             Clock::time_point deadline) {
  std::optional<MessageRouter::QueuedMessage> queued =
      router_->Take(at, deadline);
  if (!queued) return std::nullopt;
  if (const Credit credit{options_.job_id, at, queued->sequence + 1};
      credit.read % kMessagesPerCredit == 0) {
    if (queued->rank == rank_) {
      router_->Grant(credit);
    } else {
      progress_.Send(queued->rank, MpiTag::kCredit,
                     std::as_bytes(std::span(&credit, 1)));
    }
  }
  return std::move(queued->message);
}

void MpiTransport::Interrupt() { router_->Interrupt(); }

void MpiTransport::Close(std::span<const NodeId> flush,
                         std::chrono::milliseconds patience) {
  router_->Close(flush, Clock::now() + patience);
}

}  // namespace singa
