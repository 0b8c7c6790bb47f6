// Every TileMatmul. Include it after defining LaunchTiles.

#ifndef SINGA_DEVICE_CUDA_MATMUL_LIST_H_
#define SINGA_DEVICE_CUDA_MATMUL_LIST_H_

#include "device/cuda/launch.h"
#include "device/cuda/patches.h"
#include "device/cuda/update_kernels.h"

#define SINGA_TILES(...)                                    \
  template cudaError_t LaunchTiles(cudaStream_t, Precision, \
                                   const TileMatmul<__VA_ARGS__>&)

namespace singa::cuda {

SINGA_TILES(MatrixRows, MatrixRows);
SINGA_TILES(MatrixRows, MatrixColumns);
SINGA_TILES(MatrixColumns, MatrixColumns);
SINGA_TILES(MatrixColumns, MatrixColumns, Updater);
SINGA_TILES(PatchRows, MatrixRows);
SINGA_TILES(PatchColumns, MatrixColumns);

}  // namespace singa::cuda

#undef SINGA_TILES

#endif  // SINGA_DEVICE_CUDA_MATMUL_LIST_H_
