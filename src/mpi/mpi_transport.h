// The Transport over MPI.

#ifndef SINGA_MPI_MPI_TRANSPORT_H_
#define SINGA_MPI_MPI_TRANSPORT_H_

#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <deque>
#include <map>
#include <mutex>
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

struct MpiOptions {
  int64_t job_id = 0;           // Messages of other jobs are dropped.
  std::vector<int> node_ranks;  // The process of each node.
  // How long a send may wait for room.
  std::chrono::milliseconds patience{30000};
};

// Every rank must have made its MpiTransport before any rank sends.
//
// MPI cannot take a transfer back. So Close also waits for the transfers that
// use the caller's memory, and after a failure, when some may never end, the
// process must exit without freeing that memory.
class MpiTransport final : public Transport,
                           public MpiProgressThread::Listener {
 public:
  // `progress` must outlive the transport.
  MpiTransport(MpiProgressThread& progress, MpiOptions options);
  ~MpiTransport() override { progress_.Remove(*this); }

  std::optional<Message> Receive(NodeId at,
                                 Clock::time_point deadline) override;
  void Interrupt() override;
  void Close(std::span<const NodeId> flush,
             std::chrono::milliseconds patience) override;

  void OnMessage(const RawMessage& raw) override;
  void OnFailure(const std::exception_ptr& failure) override;

 private:
  struct Inbox {
    std::condition_variable filled;
    std::deque<FrameReader::Delivery> deliveries;
    std::map<int, uint64_t> read;  // Messages read, by the sender's rank.
  };
  struct Outbox {
    uint64_t sent = 0;
    uint64_t read = 0;
  };

  void Post(NodeId to, const Header& header, std::span<const std::byte> payload,
            bool copy) override;

  // The caller of the next three functions must hold `mutex_`.
  void Put(FrameReader::Delivery delivery);
  void Grant(NodeId node, uint64_t read);
  void WakeAll();

  MpiProgressThread& progress_;
  MpiOptions options_;
  int rank_;

  std::mutex mutex_;  // Guards the rest.
  FrameReader reader_;
  std::map<NodeId, Inbox> inboxes_;  // For this process's nodes.
  std::vector<Outbox> outboxes_;     // By node.
  std::condition_variable granted_;
  std::exception_ptr end_;  // Interrupted or MPI's failure, which waits throw.
};

}  // namespace singa

#endif  // SINGA_MPI_MPI_TRANSPORT_H_
