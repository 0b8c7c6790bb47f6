// LaunchEach and LaunchTeams for the GPU.

#include <algorithm>

#include "device/cuda/block_team.h"
#include "device/cuda/instructions.h"
#include "device/cuda/launch.h"

namespace singa::cuda {
namespace {

constexpr int kEachThreads = 256;
// Several times the blocks that the largest GPU holds at once.
constexpr int64_t kMostEachBlocks = 8192;

template <typename Functor>
__global__ void __launch_bounds__(kEachThreads)
    RunEach(unsigned count, const __grid_constant__ Functor kernel) {
  AwaitEarlierKernels();
  for (unsigned i = blockIdx.x * kEachThreads + threadIdx.x; i < count;
       i += gridDim.x * kEachThreads) {
    kernel(static_cast<int>(i));
  }
}

template <typename Functor>
__global__ void __launch_bounds__(kMostBlockThreads, 1)
    RunTeams(int items, const __grid_constant__ Functor kernel) {
  AwaitEarlierKernels();
  kernel(BlockTeam(items));
}

}  // namespace

template <typename Functor>
cudaError_t LaunchEach(cudaStream_t stream, int count, const Functor& kernel) {
  const dim3 blocks(std::min(CeilDiv(count, kEachThreads), kMostEachBlocks));
  return Launch(RunEach<Functor>, blocks, dim3(kEachThreads), stream, 0,
                static_cast<unsigned>(count), kernel);
}

template <typename Functor>
cudaError_t LaunchTeams(cudaStream_t stream, const TeamGrid& grid,
                        const Functor& kernel) {
  return Launch(RunTeams<Functor>,
                dim3(CeilDiv(grid.items, grid.width), grid.parts),
                dim3(grid.width, grid.lanes), stream, 0, grid.items, kernel);
}

}  // namespace singa::cuda

#include "device/cuda/kernel_list.h"
