// The Transport over MPI.

#ifndef SINGA_MPI_MPI_TRANSPORT_H_
#define SINGA_MPI_MPI_TRANSPORT_H_

#include <chrono>
#include <cstdint>
#include <memory>
#include <mutex>
#include <vector>

#include "comm/transport.h"

namespace singa {

class MpiProgressThread;
class MessageRouter;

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
class MpiTransport final : public Transport {
 public:
  // `progress` must outlive the transport.
  MpiTransport(MpiProgressThread& progress, MpiOptions options);

  void Send(NodeId to, const Header& header,
            std::span<const std::byte> payload) override;
  void SendZeroCopy(NodeId to, const Header& header,
                    std::span<const std::byte> payload) override;
  std::optional<Message> Receive(NodeId at,
                                 Clock::time_point deadline) override;
  void Interrupt() override;
  void Close(std::span<const NodeId> flush,
             std::chrono::milliseconds patience) override;

 private:
  void Post(NodeId to, Message message);
  void PostRemote(NodeId to, uint64_t sequence, Message message);

  MpiProgressThread& progress_;
  MpiOptions options_;
  int rank_;
  // The progress thread shares the router, as transfers may outlast the
  // transport.
  std::shared_ptr<MessageRouter> router_;
  // One lock per node, to keep messages in the order of their sequence numbers.
  std::vector<std::mutex> sending_;
};

}  // namespace singa

#endif  // SINGA_MPI_MPI_TRANSPORT_H_
