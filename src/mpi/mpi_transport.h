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

struct MpiOptions {
  int64_t job_id = 0;           // Messages of other jobs are dropped.
  std::vector<int> node_ranks;  // The process of each node.
};

// Every rank must have made its MpiTransport before any rank sends. A send
// never blocks, as MPI takes any number of messages.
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
  void Interrupt() override {
    OnFailure(std::make_exception_ptr(Interrupted()));
  }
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

  void Post(NodeId to, const Header& header, std::span<const std::byte> payload,
            bool copy) override;

  // The caller must hold `mutex_`.
  void Put(FrameReader::Delivery delivery);

  MpiProgressThread& progress_;
  MpiOptions options_;
  int rank_;

  std::mutex mutex_;  // Guards the rest.
  FrameReader reader_;
  std::map<NodeId, Inbox> inboxes_;  // For this process's nodes.
  std::vector<uint64_t> sent_;       // Messages sent, by node.
  std::exception_ptr end_;  // Interrupted or MPI's failure, which waits throw.
};

}  // namespace singa

#endif  // SINGA_MPI_MPI_TRANSPORT_H_
