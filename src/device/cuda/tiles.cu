// LaunchTiles for the GPU.

#include "device/cuda/instructions.h"
// The above comes first.
#include "device/cuda/block_product.h"
#include "device/cuda/launch.h"

namespace singa::cuda {
namespace {

template <typename Product, int kColumns>
__global__ void __launch_bounds__(kTileThreads, 4)
    RunTiles(Precision precision, const __grid_constant__ Product product) {
  extern __shared__ float4 shared[];
  BlockProduct<Product, kColumns>(product, precision, &shared[0].x).Run();
}

template <int kColumns, typename Product>
cudaError_t LaunchWith(cudaStream_t stream, Precision precision,
                       const Product& product) {
  constexpr int kBytes =
      BlockProduct<Product, kColumns>::kSharedValues * sizeof(float);
  static_assert(kBytes <= 64 << 10, "sm_75 has no more shared memory");
  if (const cudaError_t status = cudaFuncSetAttribute(
          RunTiles<Product, kColumns>,
          cudaFuncAttributeMaxDynamicSharedMemorySize, kBytes))
    return status;
  return Launch(RunTiles<Product, kColumns>,
                dim3(product.grid.tiles(), product.grid.parts),
                dim3(kTileThreads), stream, kBytes, precision, product);
}

}  // namespace

template <typename Product>
cudaError_t LaunchTiles(cudaStream_t stream, Precision precision,
                        const Product& product) {
  if constexpr (decltype(product.a)::kHasNarrowTiles) {
    if (product.grid.tile_columns == 16)
      return LaunchWith<16>(stream, precision, product);
    if (product.grid.tile_columns == 32)
      return LaunchWith<32>(stream, precision, product);
  }
  return LaunchWith<64>(stream, precision, product);
}

}  // namespace singa::cuda

#include "device/cuda/product_list.h"
