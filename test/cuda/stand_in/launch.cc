// launch.h in plain loops. They run backwards, since no order is promised.

#include "device/cuda/launch.h"

#include <numeric>
#include <vector>

#include "cuda/stand_in/machine.h"
#include "device/cuda/tile_matmul.h"

namespace singa::cuda {
namespace {

// The factor's values (lines, depth), as the tensor cores would see them.
std::vector<float> Gather(const auto& factor, int lines, Range depth,
                          Precision precision) {
  const int bits = precision == Precision::kTf32 ? stand_in::kTf32Bits
                                                 : stand_in::kBfloat16Bits;
  std::vector<float> values;
  for (int line = 0; line < lines; ++line) {
    const auto at = factor.LineAt(line);
    for (int k = depth.first; k < depth.end; ++k) {
      const Found found = factor.Find(at, factor.DepthAt(k));
      const float value = found.inside ? factor.values[found.offset] : 0;
      values.push_back(precision == Precision::kFloat32
                           ? value
                           : stand_in::Rounded(value, bits));
    }
  }
  return values;
}

void MultiplyPart(const auto& matmul, int part, Precision precision) {
  const TileGrid& grid = matmul.grid;
  const Range depth = grid.DepthOf(part);
  const std::vector<float> a = Gather(matmul.a, grid.rows, depth, precision);
  const std::vector<float> b = Gather(matmul.b, grid.columns, depth, precision);
  const int64_t length = depth.size();
  for (int i = grid.count() - 1; i >= 0; --i) {
    const int column = i % grid.columns;
    const float* const row = a.data() + i / grid.columns * length;
    matmul.result.Put(
        part * grid.count() + i, column,
        Pack<1>{std::inner_product(row, row + length,
                                   b.data() + column * length, 0.0F)});
  }
}

}  // namespace

template <typename Functor>
cudaError_t LaunchEach(cudaStream_t stream, int count, const Functor& kernel) {
  return stand_in::Call("cudaLaunchKernel", cudaErrorLaunchOutOfResources, [&] {
    if (count <= 0) return cudaErrorInvalidConfiguration;
    return stand_in::Launch(stream, [=] {
      for (int i = count - 1; i >= 0; --i) kernel(i);
    });
  });
}

template <typename Functor>
cudaError_t LaunchTeams(cudaStream_t stream, const TeamGrid& grid,
                        const Functor& kernel) {
  return stand_in::Call("cudaLaunchKernel", cudaErrorLaunchOutOfResources, [&] {
    const int threads = grid.width * grid.lanes;
    if (grid.items <= 0 || grid.parts <= 0 || grid.parts > 65535 ||
        threads % kWarpThreads != 0 || threads > kMostBlockThreads) {
      return cudaErrorInvalidConfiguration;
    }
    return stand_in::Launch(stream, [=] {
      for (int item = grid.items - 1; item >= 0; --item) {
        for (int part = grid.parts - 1; part >= 0; --part)
          kernel(SoloTeam{{item, part, grid.parts}});
      }
    });
  });
}

template <typename Matmul>
cudaError_t LaunchTiles(cudaStream_t stream, Precision precision,
                        const Matmul& matmul) {
  return stand_in::Call("cudaLaunchKernel", cudaErrorLaunchOutOfResources, [&] {
    const int parts = matmul.grid.parts;
    if (matmul.grid.tiles() <= 0 || parts <= 0 || parts > 65535)
      return cudaErrorInvalidConfiguration;
    return stand_in::Launch(stream, [=] {
      for (int part = parts - 1; part >= 0; --part)
        MultiplyPart(matmul, part, precision);
    });
  });
}

}  // namespace singa::cuda

#include "device/cuda/kernel_list.h"
#include "device/cuda/matmul_list.h"
