// The transport's messages as MPI carries them.

#ifndef SINGA_MPI_FRAMES_H_
#define SINGA_MPI_FRAMES_H_

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "comm/envelope.h"
#include "mpi/progress_thread.h"

namespace singa {

// A payload up to this size is the end of its frame. A longer one is the next
// message, so that it need not be copied.
inline constexpr size_t kMostInlineBytes = 2048;

// The start of an MpiTag::kFrame.
struct FrameHead {
  [[nodiscard]] bool is_inline() const {
    return payload_bytes <= kMostInlineBytes;
  }

  Envelope envelope;
  NodeId to = 0;
  uint32_t payload_bytes = 0;
};
static_assert(sizeof(FrameHead) == 64);

std::vector<std::byte> WriteFrame(const FrameHead& head,
                                  std::span<const std::byte> payload);

// Puts the messages for one process together, and drops whatever is malformed,
// of another version or job, or not between the processes that it names.
class FrameReader {
 public:
  struct Delivery {
    NodeId to = 0;
    int rank = 0;  // The sender's rank.
    uint64_t sequence = 0;
    Message message;
  };

  // `node_ranks` is the process of each node.
  FrameReader(int64_t job_id, int rank, std::vector<int> node_ranks);

  // Gives the message that `raw` completes, if any.
  std::optional<Delivery> Read(const RawMessage& raw);

 private:
  [[nodiscard]] std::optional<FrameHead> ReadHead(
      const RawMessage& frame) const;

  int rank_;
  std::vector<int> node_ranks_;
  Addressee self_;
  // By rank, the frame whose payload comes next.
  std::vector<std::optional<FrameHead>> heads_;
};

}  // namespace singa

#endif  // SINGA_MPI_FRAMES_H_
