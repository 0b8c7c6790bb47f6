// All-reduce sums over the GPUs of a process, each of which has its own thread.

#ifndef SINGA_DEVICE_CUDA_COLLECTIVE_H_
#define SINGA_DEVICE_CUDA_COLLECTIVE_H_

#include <chrono>
#include <memory>
#include <span>
#include <vector>

#include "device/cuda/context.h"
#include "tensor/gpu.h"

namespace singa::cuda {

// Implements GpuPlatform::Join.
//
// A sum goes to NCCL only when every worker has asked for it, and then for all
// GPUs at once, from the thread that asked last. So no GPU ever spins on a
// worker that is late, has failed, or is held up inside CUDA: that worker is
// awaited on the host, in FinishSums. Any failure fails the whole group.
std::vector<std::unique_ptr<GpuCollective>> JoinGroup(
    std::span<Context* const> contexts, std::chrono::milliseconds timeout);

}  // namespace singa::cuda

#endif  // SINGA_DEVICE_CUDA_COLLECTIVE_H_
