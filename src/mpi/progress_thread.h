// The one thread of a process that calls MPI.

#ifndef SINGA_MPI_PROGRESS_THREAD_H_
#define SINGA_MPI_PROGRESS_THREAD_H_

#include <chrono>
#include <exception>
#include <functional>
#include <initializer_list>
#include <memory>
#include <span>
#include <string>

#include "mpi/library.h"

namespace singa {

// What a message is for. These are MPI's tags.
enum class MpiTag {
  // MpiTransport's tags.
  kFrame,
  kPayload,
  // MpiMembership's tags.
  kJobInfo,
  kCard,
  kVerdict,
  kVote,
  kRelease,
};

// A message from or to another rank.
struct RawMessage {
  // Makes a message that owns a copy of `bytes`.
  static RawMessage Copy(int rank, MpiTag tag,
                         std::span<const std::byte> bytes);

  int rank = 0;
  MpiTag tag{};
  std::span<const std::byte> bytes;
  std::shared_ptr<const void> owner;  // Null if the bytes are lent.
};

// MPI moves data only while it is called, and its own waits spin. So this
// thread polls, with a backoff that grows while nothing happens, and all others
// sleep until it has something for them. Thread-safe.
class MpiProgressThread {
 public:
  // A Listener is called on the progress thread, and must not wait for that
  // thread.
  class Listener {
   public:
    virtual ~Listener() = default;

    // Gets every message, whatever its tag, and each rank's in order.
    virtual void OnMessage(const RawMessage& raw) = 0;
    // From now on nothing is sent or received.
    virtual void OnFailure(const std::exception_ptr& failure) = 0;
  };

  // Starts MPI. Throws RunError if that fails or takes longer than `patience`.
  // Messages wait for the first listener.
  MpiProgressThread(const MpiModule& module, std::chrono::seconds patience);
  MpiProgressThread(const MpiProgressThread&) = delete;
  MpiProgressThread& operator=(const MpiProgressThread&) = delete;
  ~MpiProgressThread();

  [[nodiscard]] const MpiWorld& world() const { return world_; }
  [[nodiscard]] const std::string& version() const { return version_; }

  void Add(Listener& listener);
  // Once this returns, the listener is no longer called.
  void Remove(Listener& listener);

  // Queues `messages`, with no other in between.
  void Send(std::initializer_list<RawMessage> messages);
  // Waits up to `patience` for the queued messages that matter to leave, by
  // default for all. A failure of MPI ends the wait.
  void Drain(std::chrono::milliseconds patience,
             const std::function<bool(const RawMessage&)>& matters = nullptr);

  // Finalize and Abort call those of MpiLibrary, and wait no longer than
  // `patience`.
  void Finalize(std::chrono::milliseconds patience);
  void Abort(int status, std::chrono::milliseconds patience);

 private:
  struct Loop;

  std::string version_;
  MpiWorld world_;
  // The thread shares the loop, and so can be left behind in a call that never
  // ends.
  std::shared_ptr<Loop> loop_;
};

}  // namespace singa

#endif  // SINGA_MPI_PROGRESS_THREAD_H_
