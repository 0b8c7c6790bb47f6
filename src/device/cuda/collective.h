// The ProcessGroup over NCCL. Each GPU of a process has its own thread.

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
// A call goes to NCCL only when every worker of the process has asked for it,
// and then for all their GPUs at once, from the thread that asked last. So no
// GPU ever spins on a thread that is late, has failed, or is held up inside
// CUDA: that worker is awaited on the host, in Wait. Any failure fails the
// whole group.
std::vector<std::unique_ptr<ProcessGroup>> JoinGroup(
    std::span<Context* const> contexts, const GroupSeats& seats,
    std::chrono::milliseconds timeout);

}  // namespace singa::cuda

#endif  // SINGA_DEVICE_CUDA_COLLECTIVE_H_
