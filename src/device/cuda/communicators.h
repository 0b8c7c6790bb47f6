// NCCL's side of a group of GPUs in this process.

#ifndef SINGA_DEVICE_CUDA_COMMUNICATORS_H_
#define SINGA_DEVICE_CUDA_COMMUNICATORS_H_

#include <atomic>
#include <cstdint>
#include <functional>
#include <span>
#include <string_view>
#include <tuple>
#include <vector>

#include "device/cuda/context.h"

struct ncclComm;

namespace singa::cuda {

// Returns once `is_done` returns true. Neither CUDA nor NCCL has a wait that
// can be given up, so waits that involve other GPUs must poll.
void Poll(const std::function<bool()>& is_done);

// One GPU's part in a sum.
struct Addend {
  void* values;
  int64_t count;
  bool is_double;
  cudaEvent_t ready;  // The sum begins after this event.
};

// A non-blocking communicator and a stream for each GPU. Used by one thread at
// a time. After an exception, only Abort may be called.
class Communicators {
 public:
  // Once `stop` is set, every wait for NCCL throws.
  Communicators(std::span<const int> gpus, DriverMutex& driver_mutex,
                const std::atomic<bool>& stop);
  Communicators(const Communicators&) = delete;
  Communicators& operator=(const Communicators&) = delete;
  ~Communicators() { Abort(); }

  [[nodiscard]] int gpu(size_t rank) const { return ranks_[rank].gpu; }
  [[nodiscard]] cudaStream_t stream(size_t rank) const {
    return ranks_[rank].stream.get();
  }

  // Returns when the sum is on every stream. There is an addend for each rank.
  void QueueSum(std::span<const Addend> addends);
  // Throws any failure that NCCL has reported for the sums in flight.
  void ThrowIfFailed() const {
    std::ignore = HasFinishedOnHost("ncclAllReduce");
  }
  // Stops the sums in flight, whose results are then wrong.
  void Abort() noexcept;

 private:
  struct Rank {
    int gpu;
    Stream stream;
    ncclComm* communicator = nullptr;
  };

  // Whether NCCL has finished `last_call` on the host. Throws its failure.
  [[nodiscard]] bool HasFinishedOnHost(std::string_view last_call) const;
  // Makes call(rank), which returns an ncclResult_t, for all ranks as one group
  // of calls, and waits until NCCL has finished them on the host.
  void CallTogether(std::string_view name,
                    const std::function<int(size_t)>& call);
  void Await(std::string_view name, const std::function<bool()>& is_done) const;

  DriverMutex& driver_mutex_;
  const std::atomic<bool>& stop_;
  std::vector<Rank> ranks_;
};

}  // namespace singa::cuda

#endif  // SINGA_DEVICE_CUDA_COMMUNICATORS_H_
