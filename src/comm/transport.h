// Messages between the nodes of a job, wherever they run.

#ifndef SINGA_COMM_TRANSPORT_H_
#define SINGA_COMM_TRANSPORT_H_

#include <chrono>
#include <climits>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "base/error.h"
#include "base/shared_memory.h"
#include "base/text.h"

namespace singa {

// A mailbox in one process. The nodes of a job are numbered from 0.
using NodeId = int32_t;

inline constexpr size_t kMaxPayloadBytes = size_t{256} << 20;

// Travels beside each payload. `from` must be a node of the job; the rest mean
// what the two ends agree on.
struct Header {
  NodeId from = 0;
  int32_t kind = 0;
  int64_t key = 0;
  int64_t number = 0;
};

struct Message {
  // The payload, which is aligned for any `T` of up to 8 bytes if the sender's
  // memory was.
  template <typename T>
  [[nodiscard]] std::span<const T> As() const {
    return {reinterpret_cast<const T*>(payload.data()),
            payload.size() / sizeof(T)};
  }

  Header header;
  std::span<const std::byte> payload;
  std::shared_ptr<const void> owner;  // Keeps a payload that was not lent.
};

// Thrown by calls on a transport that has been interrupted.
class Interrupted : public std::exception {
 public:
  [[nodiscard]] const char* what() const noexcept override {
    return "interrupted";
  }
};

// What one process sends to a node arrives in order. If a message is lost on
// the way, the next one from that process makes Receive throw RunError.
class Transport {
 public:
  using Clock = std::chrono::steady_clock;

  virtual ~Transport() = default;

  // Queues a copy of `payload` for `to`. Thread-safe. Blocks only while that
  // queue is full, and throws RunError, naming the peer, if it stays so.
  void Send(NodeId to, const Header& header,
            std::span<const std::byte> payload) {
    Post(to, header, WithinLimit(payload), /*copy=*/true);
  }
  // Like Send, without a copy. The memory must stay unchanged until the
  // receiver has answered, and allocated until then or until Close.
  void SendZeroCopy(NodeId to, const Header& header,
                    std::span<const std::byte> payload) {
    Post(to, header, WithinLimit(payload), /*copy=*/false);
  }
  // Memory that SendZeroCopy lends to other processes of this machine as it
  // does within one, or none if there are no such peers. No SendZeroCopy may
  // run during the call.
  virtual SharedMemory AllocateToLend(size_t /*bytes*/) { return {}; }

  // Sleeps until `at`, a node of this process, has a message, or gives nothing
  // at `deadline`. A deadline in the past only looks. One thread at a time may
  // receive at each node.
  virtual std::optional<Message> Receive(NodeId at,
                                         Clock::time_point deadline) = 0;

  // From now on every Receive, and every Send or SendZeroCopy that would block,
  // throws Interrupted. Other sends still work. Thread-safe.
  virtual void Interrupt() = 0;

  // Gives what is queued for the nodes in `flush` up to `patience` to leave,
  // and drops the rest. A receiver that is hundreds of messages behind may
  // still lose the last of them: only an answer shows that one has arrived. No
  // other call may run during or after it. Messages that were received stay
  // valid. The destructor closes with nothing to flush.
  virtual void Close(std::span<const NodeId> flush,
                     std::chrono::milliseconds patience) = 0;

  // Drop and Readmit let a new process take the place of a rank while the
  // others go on, where a supervisor can start one. These three are
  // thread-safe, and a call that is repeated changes nothing.
  //
  // From now on no message goes to the process that has `rank`, and none from
  // it is received, unless it is later than `generation`.
  virtual void Drop(int /*rank*/, int /*generation*/ = INT_MAX) {}
  // Sends to the process that gave these directions from now on, unless a later
  // one is known.
  virtual void Readmit(int /*rank*/, const std::string& /*directions*/) {}
  // Whether the process to which `rank`'s messages go has been dropped, or a
  // later one has been heard from, and none has been readmitted since.
  [[nodiscard]] virtual bool IsAway(int /*rank*/) const { return false; }

 private:
  static std::span<const std::byte> WithinLimit(
      std::span<const std::byte> payload) {
    if (payload.size() <= kMaxPayloadBytes) return payload;
    throw RunError("a message of " + BytesText(std::ssize(payload)) +
                   " is over the limit of " + BytesText(kMaxPayloadBytes));
  }

  virtual void Post(NodeId to, const Header& header,
                    std::span<const std::byte> payload, bool copy) = 0;
};

}  // namespace singa

#endif  // SINGA_COMM_TRANSPORT_H_
