// LaunchTiles for the GPU.

#include "device/cuda/instructions.h"
// block_matmul.h needs instructions.h first.
#include "device/cuda/block_matmul.h"
#include "device/cuda/launch.h"

namespace singa::cuda {
namespace {

template <typename Matmul, int kColumns>
__global__ void __launch_bounds__(kTileThreads, 4)
    RunTiles(Precision precision, const __grid_constant__ Matmul matmul) {
  extern __shared__ float4 shared[];
  BlockMatmul<Matmul, kColumns>(matmul, precision, &shared[0].x).Run();
}

template <int kColumns, typename Matmul>
cudaError_t LaunchWith(cudaStream_t stream, Precision precision,
                       const Matmul& matmul) {
  constexpr int kBytes =
      BlockMatmul<Matmul, kColumns>::kSharedValues * sizeof(float);
  static_assert(kBytes <= 64 << 10, "sm_75 has no more shared memory");
  if (const cudaError_t status = cudaFuncSetAttribute(
          RunTiles<Matmul, kColumns>,
          cudaFuncAttributeMaxDynamicSharedMemorySize, kBytes))
    return status;
  return Launch(RunTiles<Matmul, kColumns>,
                dim3(matmul.grid.tiles(), matmul.grid.parts),
                dim3(kTileThreads), stream, kBytes, precision, matmul);
}

}  // namespace

template <typename Matmul>
cudaError_t LaunchTiles(cudaStream_t stream, Precision precision,
                        const Matmul& matmul) {
  if constexpr (decltype(matmul.a)::kHasNarrowTiles) {
    if (matmul.grid.tile_columns == 16)
      return LaunchWith<16>(stream, precision, matmul);
    if (matmul.grid.tile_columns == 32)
      return LaunchWith<32>(stream, precision, matmul);
  }
  return LaunchWith<64>(stream, precision, matmul);
}

}  // namespace singa::cuda

#include "device/cuda/matmul_list.h"
