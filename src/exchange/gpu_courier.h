// Carries tensors between a server on a GPU and the GPUs of its workers.

#ifndef SINGA_EXCHANGE_GPU_COURIER_H_
#define SINGA_EXCHANGE_GPU_COURIER_H_

#include <cstdint>
#include <map>
#include <span>
#include <vector>

#include "exchange/chunks.h"
#include "tensor/gpu.h"

namespace singa {

// The server makes every copy, on its own stream, so messages say only when.
class GpuCourier {
 public:
  // A worker's trained rows, on its GPU.
  struct Stop {
    TrainedRows weights, gradients;
    // Otherwise copies pass through pinned host memory.
    bool direct = true;
  };
  using Stops = std::map<int, std::vector<Stop>>;  // By group and worker.

  // `gpu` is the server's.
  GpuCourier(Gpu& gpu, const Chunks& chunks, Stops stops);

  // Queues the sum, in worker order, of a group's gradients for `chunk`.
  void Collect(int group, int64_t chunk, float* sum);
  // Returns when each worker of the group has `weights` as that chunk.
  void Deliver(int group, int64_t chunk, std::span<const float> weights);

 private:
  // Those of a group's workers that have a chunk.
  [[nodiscard]] std::span<const Stop> UsersOf(int group, int64_t chunk) const;
  void Carry(const Stop& stop, const float* from, int64_t count, float* to);

  Gpu& gpu_;
  const Chunks& chunks_;
  Stops stops_;
  Buffer term_;
  Buffer staging_;
  std::map<int64_t, Kernel> add_;  // By the size of the chunk.
};

}  // namespace singa

#endif  // SINGA_EXCHANGE_GPU_COURIER_H_
