// NCCL's side of a group of GPUs, of which this process has some.

#ifndef SINGA_DEVICE_CUDA_COMMUNICATORS_H_
#define SINGA_DEVICE_CUDA_COMMUNICATORS_H_

#include <atomic>
#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include "device/cuda/context.h"

struct ncclComm;

namespace singa::cuda {

// Returns once `is_done` returns true. Neither CUDA nor NCCL has a wait that
// can be given up, so waits that involve other GPUs must poll.
void Poll(const std::function<bool()>& is_done);

// The bytes of a new ncclUniqueId.
std::string NewUniqueId();

// One GPU's part in a call of its ProcessGroup.
struct Request {
  enum class Kind { kSum, kReduceScatter, kAllGather, kTrade };

  // The call for errors, such as "a sum of 4 values". All GPUs must agree on
  // it.
  [[nodiscard]] std::string Text() const;

  Kind kind = Kind::kSum;
  void* values = nullptr;  // Doubles in a sum, and otherwise floats.
  int64_t count = 0;
  int64_t slice = 0;
  std::vector<ProcessGroup::Parcel> sends{}, receives{};
  // The call begins after this event, which is then recorded again at its end.
  cudaEvent_t event = nullptr;
};

// A non-blocking communicator and a stream for each of this process's GPUs,
// which `rank` counts from 0 here. Used by one thread at a time. After an
// exception, only Abort may be called.
class Communicators {
 public:
  // Once `stop` is set, every wait for NCCL throws.
  Communicators(std::span<const int> gpus, const GroupSeats& seats,
                DriverMutex& driver_mutex, const std::atomic<bool>& stop);
  Communicators(const Communicators&) = delete;
  Communicators& operator=(const Communicators&) = delete;
  ~Communicators() { Abort(); }

  [[nodiscard]] int gpu(size_t rank) const { return ranks_[rank].gpu; }
  [[nodiscard]] cudaStream_t stream(size_t rank) const {
    return ranks_[rank].stream.get();
  }

  // Returns when the call is on every stream. There is a request for each rank.
  void Queue(std::span<const Request> requests);
  // Throws any failure that NCCL has reported for the calls in flight.
  void ThrowIfFailed() const {
    std::ignore = HasFinishedOnHost("NCCL's transfer");
  }
  // Throws the error of a wait that is in vain, for which another process may
  // be to blame.
  [[noreturn]] void ThrowStalled(const std::string& text) const;
  // Stops the calls in flight, whose results are then wrong.
  void Abort() noexcept;

 private:
  struct Rank {
    int gpu;
    Stream stream;
    ncclComm* communicator = nullptr;
  };

  // Throws unless `status`, an ncclResult_t, is good.
  void Require(size_t rank, std::string_view call, int status) const;
  // Makes the NCCL calls of one request, and returns their ncclResult_t.
  [[nodiscard]] int Call(size_t rank, const Request& request) const;
  // Whether NCCL has finished `last_call` on the host. Throws its failure.
  [[nodiscard]] bool HasFinishedOnHost(std::string_view last_call) const;
  // Makes call(rank), which returns an ncclResult_t, for all ranks as one group
  // of calls, and waits until NCCL has finished them on the host.
  void CallTogether(std::string_view name,
                    const std::function<int(size_t)>& call);
  void Await(std::string_view name, const std::function<bool()>& is_done) const;

  GroupSeats seats_;
  DriverMutex& driver_mutex_;
  const std::atomic<bool>& stop_;
  std::vector<Rank> ranks_;
};

}  // namespace singa::cuda

#endif  // SINGA_DEVICE_CUDA_COMMUNICATORS_H_
