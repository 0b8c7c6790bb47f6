// A Gpu for tests, which holds its users to all that the interface says. It
// computes with the CPU's kernels, on a thread of its own.

#ifndef SINGA_TEST_ACCELERATOR_SIMULATED_GPU_H_
#define SINGA_TEST_ACCELERATOR_SIMULATED_GPU_H_

#include <chrono>
#include <memory>
#include <span>
#include <vector>

#include "accelerator/machine.h"
#include "tensor/gpu.h"

namespace singa::simulated {

inline constexpr const char* kModel = "simulated on the CPU";

// Implement GpuPlatform::Open and Join. `machine` must outlive the results.
std::unique_ptr<Gpu> OpenGpu(Machine& machine, int index);
std::vector<std::unique_ptr<ProcessGroup>> JoinGpus(
    std::span<Gpu* const> gpus, const GroupSeats& seats,
    std::chrono::milliseconds timeout);

}  // namespace singa::simulated

#endif  // SINGA_TEST_ACCELERATOR_SIMULATED_GPU_H_
