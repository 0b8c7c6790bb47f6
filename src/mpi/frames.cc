#include "mpi/frames.h"

#include <algorithm>
#include <cstring>
#include <utility>

namespace singa {

std::vector<std::byte> WriteFrame(const FrameHead& head,
                                  std::span<const std::byte> payload) {
  if (!head.is_inline()) payload = {};
  std::vector<std::byte> frame(sizeof(head) + payload.size());
  std::memcpy(frame.data(), &head, sizeof(head));
  std::copy_n(payload.data(), payload.size(), frame.data() + sizeof(head));
  return frame;
}

FrameReader::FrameReader(int64_t job_id, int rank, std::vector<int> node_ranks)
    : rank_(rank),
      node_ranks_(std::move(node_ranks)),
      self_{.job_id = job_id,
            .ranks = std::ranges::max(node_ranks_) + 1,
            .nodes = static_cast<int>(node_ranks_.size())},
      heads_(self_.ranks) {}

std::optional<FrameReader::Delivery> FrameReader::Read(const RawMessage& raw) {
  if (raw.rank >= self_.ranks) return std::nullopt;
  std::optional<FrameHead> head = std::exchange(heads_[raw.rank], {});
  std::span<const std::byte> payload = raw.bytes;
  if (raw.tag == MpiTag::kFrame) {
    head = ReadHead(raw);
    if (!head) return std::nullopt;
    if (!head->is_inline()) {
      heads_[raw.rank] = head;
      return std::nullopt;
    }
    payload = payload.subspan(sizeof(FrameHead));
  } else if (raw.tag != MpiTag::kPayload) {
    return std::nullopt;
  }
  if (!head || payload.size() != head->payload_bytes) return std::nullopt;
  return Delivery{head->to,
                  raw.rank,
                  head->envelope.sequence,
                  {head->envelope.header, payload, raw.owner}};
}

std::optional<FrameHead> FrameReader::ReadHead(const RawMessage& frame) const {
  if (frame.bytes.size() < sizeof(FrameHead) ||
      !ReadEnvelope(frame.bytes.first(sizeof(Envelope)), self_))
    return std::nullopt;
  FrameHead head;
  std::memcpy(&head, frame.bytes.data(), sizeof(head));
  const bool valid = head.envelope.rank == frame.rank && head.to >= 0 &&
                     head.to < self_.nodes && node_ranks_[head.to] == rank_;
  return valid ? std::optional(head) : std::nullopt;
}

}  // namespace singa
