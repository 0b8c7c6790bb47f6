// Where the threads of a process wait for the progress thread's messages and
// transfers.

#ifndef SINGA_MPI_MESSAGE_ROUTER_H_
#define SINGA_MPI_MESSAGE_ROUTER_H_

#include <condition_variable>
#include <cstdint>
#include <deque>
#include <map>
#include <mutex>
#include <optional>
#include <vector>

#include "comm/transport.h"
#include "mpi/frames.h"
#include "mpi/progress_thread.h"

namespace singa {

// MPI takes any number of messages, so receivers tell senders how far they have
// read, each time that they have read this many more.
inline constexpr uint64_t kMessagesPerCredit = 256;
// The most messages that one process may have sent to a node beyond its last
// credit.
inline constexpr uint64_t kMostUnreadMessages = 65536;

// The payload of an MpiTag::kCredit.
struct Credit {
  int64_t job_id = 0;
  int64_t node = 0;
  uint64_t read = 0;
};

// The queues and counts of an MpiTransport. Thread-safe. Its waits throw
// Interrupted, or the progress thread's failure.
class MessageRouter final : public MpiProgressThread::Listener {
 public:
  using Clock = Transport::Clock;

  struct QueuedMessage {
    int rank = 0;  // The sender's rank.
    uint64_t sequence = 0;
    Message message;
  };
  // A transfer that the progress thread has yet to finish.
  struct PendingTransfer {
    NodeId to = 0;
    bool borrows_memory = true;
  };

  MessageRouter(int64_t job_id, int rank, const std::vector<int>& node_ranks);

  void OnMessage(const RawMessage& raw) override;
  void OnFailure(const std::exception_ptr& failure) override;
  void Interrupt();

  // Waits for room in the queue to `to`, and gives the next message's sequence
  // number, or nothing at `deadline`.
  std::optional<uint64_t> Reserve(NodeId to, Clock::time_point deadline);
  void Grant(const Credit& credit);

  void Put(NodeId at, QueuedMessage queued);
  // Waits until `deadline` for the next message at `at`. Throws RunError if an
  // earlier one is missing.
  std::optional<QueuedMessage> Take(NodeId at, Clock::time_point deadline);

  // Records a transfer and returns its number, which counts from 1.
  int64_t Begin(const PendingTransfer& transfer);
  void Finish(int64_t transfer);
  // Waits until `deadline`, even if interrupted, for the transfers to `nodes`
  // and for all that borrow memory. Later messages are dropped.
  void Close(std::span<const NodeId> nodes, Clock::time_point deadline);

 private:
  struct Inbox {
    std::condition_variable filled;
    std::deque<QueuedMessage> messages;
    std::map<int, uint64_t> read;  // Messages read, by the sender's rank.
  };
  struct Outbox {
    uint64_t sent = 0;
    uint64_t read = 0;
  };

  // The caller of the next three functions must hold `mutex_`.
  [[nodiscard]] bool has_ended() const { return interrupted_ || failure_; }
  void ThrowIfEnded() const;
  void WakeAll();

  int64_t job_id_;
  int rank_;
  std::vector<int> node_ranks_;
  FrameReader reader_;  // Only the progress thread uses it.

  std::mutex mutex_;
  std::map<NodeId, Inbox> inboxes_;  // For this process's nodes.
  std::vector<Outbox> outboxes_;     // By node.
  std::condition_variable granted_;
  std::map<int64_t, PendingTransfer> transfers_;
  int64_t last_transfer_ = 0;
  std::condition_variable finished_;
  std::exception_ptr failure_;
  bool interrupted_ = false;
  bool closed_ = false;
};

}  // namespace singa

#endif  // SINGA_MPI_MESSAGE_ROUTER_H_
