// Matmuls with many rows whose second factor is too large for the caches, or
// lies in panels.

#if defined(SINGA_DEVICE_CPU_BLOCKED_MATMUL_INL_H_) == \
    defined(HWY_TARGET_TOGGLE)
#ifdef SINGA_DEVICE_CPU_BLOCKED_MATMUL_INL_H_
#undef SINGA_DEVICE_CPU_BLOCKED_MATMUL_INL_H_
#else
#define SINGA_DEVICE_CPU_BLOCKED_MATMUL_INL_H_
#endif

#include <array>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>

#include "device/cpu/bfloat16-inl.h"
#include "device/cpu/bfloat16_matmul-inl.h"
#include "device/cpu/core_pool.h"
#include "device/cpu/matmul-inl.h"
#include "device/cpu/tasks.h"
#include "ops/dense.h"
#include "tensor/weight_format.h"

HWY_BEFORE_NAMESPACE();
namespace singa::cpu::HWY_NAMESPACE {

// The second factor, (depth, columns): `matrix`, or its transpose.
struct SecondFactor {
  WeightMatrix matrix;
  const void* values = nullptr;
  bool transposed = false;
  // Optional, for a plain matrix that is not transposed: the rows to take.
  const int32_t* picked = nullptr;
};

// What becomes of a matmul's sums.
struct Destination {
  // Where they are stored, unless its data is null.
  Rows place;
  // Optional. Gets each tile once, and may change its sums.
  std::function<void(Range rows, Range columns, Rows sums)> finish{};
  // The matrices of `place`'s stride that `finish` reads, to be prefetched.
  // Stores need none: they drain while the next panel is multiplied.
  std::array<const float*, 3> read{};
};

// Appends tiles of even heights that cover `rows`, and returns their end.
Range* CutIntoTiles(Range rows, Range* tiles);

// A task packs one block of the second factor after another into its
// second-level cache, and runs its rows past each. Every value is summed in
// depth order, so no cut changes a bit. A small result of a very deep matmul
// would give few tasks, so its depth is cut into chunks, by shape alone.
//
// This class and the next hand over to a Bfloat16Matmul where that pays. The
// tiles, or the samples, must then be all from the first on.
class BlockedMatmul {
 public:
  struct Operands {
    std::span<const Range> tiles;  // The rows to compute.
    int64_t depth = 0;
    ConstRows a;  // With slivers, a[i] is tile i, as (depth, kTileRows).
    SecondFactor b;
    const float* bias = nullptr;
  };

  // For at most `rows`, and for `depth` or, with slivers, less.
  BlockedMatmul(int64_t rows, int64_t depth, int64_t columns, CorePool& pool,
                Scratch& scratch, bool takes_slivers = false);

  void Run(const Frame& frame, const Operands& operands,
           const Destination& destination) const;

 private:
  class Tasks;
  // Which block a thread has packed.
  struct alignas(kTensorAlignment) PackedBlock {
    int64_t index = -1;
  };

  int64_t columns_;
  bool takes_slivers_;
  CorePool& pool_;
  int64_t most_depth_;    // Of a block.
  int64_t most_columns_;  // Of a block.
  int64_t chunks_ = 1;
  int64_t chunk_floats_ = 0;
  Region<> chunk_sums_;
  Region<> packed_;
  Region<PackedBlock> packed_blocks_;  // By thread index.
  Region<> sums_;
  std::optional<Bfloat16Matmul> bfloat16_;
};

// The sum of the outer products of a's rows, which have `rows` values, and b's,
// which have `columns`.
class BlockedOuterProducts {
 public:
  BlockedOuterProducts(int64_t most_samples, int64_t rows, int64_t columns,
                       CorePool& pool, Scratch& scratch);

  // `samples` are the rows of a and b to take: at least one.
  void Run(const Frame& frame, std::span<const int32_t> samples, ConstRows a,
           ConstRows b, const Destination& destination) const;

 private:
  CorePool& pool_;
  Ranges rounds_;  // The rows whose slivers are held at once.
  Region<> slivers_;
  Region<Range> tiles_;
  std::optional<BlockedMatmul> matmul_;
  std::optional<Bfloat16Matmul> bfloat16_;
};

// blocked_dense.cc
Kernel PrepareBlocked(const Dense& op, CorePool& pool);
Kernel PrepareBlocked(const DenseWeightGradient& op, CorePool& pool);

// Whether those beat the other kernels, on plain weights.
inline bool PaysToBlock(int64_t samples, int64_t weights) {
  constexpr int64_t kFewestSamples = 128;
  constexpr int64_t kFewestWeights = 1 << 16;
  return samples >= kFewestSamples && weights > kFewestWeights;
}

}  // namespace singa::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // SINGA_DEVICE_CPU_BLOCKED_MATMUL_INL_H_
