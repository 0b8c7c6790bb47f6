// Where the threads of a process wait for what the pump brings them.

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
// The most that one process may have sent to a node beyond that.
inline constexpr uint64_t kMostUnreadMessages = 65536;

// An MpiTag::kCredit.
struct Credit {
  int64_t job_id = 0;
  int64_t node = 0;
  uint64_t read = 0;
};

// The queues and counts of an MpiTransport. Thread-safe. Its waits throw
// Interrupted, or the pump's failure.
class MessageRouter final : public MpiProgressThread::Listener {
 public:
  using Clock = Transport::Clock;

  struct Letter {
    int rank = 0;  // The sender's.
    uint64_t sequence = 0;
    Message message;
  };
  // A transfer that the pump has yet to finish.
  struct Errand {
    NodeId to = -1;  // Of a message.
    bool borrows_memory = true;
  };

  MessageRouter(int64_t job_id, int rank, const std::vector<int>& node_ranks);

  void OnParcel(const Parcel& parcel) override;
  void OnFailure(const std::exception_ptr& failure) override;
  void Interrupt();

  // Waits for room in the queue to `to`, and gives the next message's sequence
  // number, or nothing at `deadline`.
  std::optional<uint64_t> Reserve(NodeId to, Clock::time_point deadline);
  void Grant(const Credit& credit);

  void Put(NodeId at, Letter letter);
  // Throws RunError if a message before this one is missing.
  std::optional<Letter> Take(NodeId at, Clock::time_point deadline);

  // Errands are numbered from 1.
  int64_t Begin(const Errand& errand);
  void Finish(int64_t errand);
  bool IsFinished(int64_t errand);
  void Await(int64_t errand);
  // Waits until `deadline`, even if interrupted, for the errands to `nodes` and
  // for all that borrow memory. Later messages are dropped.
  void Close(std::span<const NodeId> nodes, Clock::time_point deadline);

 private:
  struct Inbox {
    std::condition_variable filled;
    std::deque<Letter> letters;
    std::map<int, uint64_t> read;  // How many, by the sender's rank.
  };
  struct Outbox {
    uint64_t sent = 0;
    uint64_t read = 0;
  };

  // These need `mutex_`.
  [[nodiscard]] bool has_ended() const { return interrupted_ || failure_; }
  void ThrowIfEnded() const;
  void WakeAll();

  int64_t job_id_;
  int rank_;
  std::vector<int> node_ranks_;
  FrameReader reader_;  // The pump's alone.

  std::mutex mutex_;
  std::map<NodeId, Inbox> inboxes_;  // Of this process's nodes.
  std::vector<Outbox> outboxes_;     // By node.
  std::condition_variable granted_;
  std::map<int64_t, Errand> errands_;
  int64_t last_errand_ = 0;
  std::condition_variable finished_;
  std::exception_ptr failure_;
  bool interrupted_ = false;
  bool closed_ = false;
};

}  // namespace singa

#endif  // SINGA_MPI_MESSAGE_ROUTER_H_
