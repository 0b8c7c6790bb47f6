// Matmuls on a CPU's bfloat16 unit. Tensors stay float32: the factors are
// rounded as they are packed, a block at a time.

#if defined(SINGA_DEVICE_CPU_BFLOAT16_MATMUL_INL_H_) == \
    defined(HWY_TARGET_TOGGLE)
#ifdef SINGA_DEVICE_CPU_BFLOAT16_MATMUL_INL_H_
#undef SINGA_DEVICE_CPU_BFLOAT16_MATMUL_INL_H_
#else
#define SINGA_DEVICE_CPU_BFLOAT16_MATMUL_INL_H_
#endif

#include <algorithm>
#include <cstdint>
#include <functional>

#include "device/cpu/matmul-inl.h"
#include "device/cpu/tasks.h"
#include "ops/convolution.h"
#include "ops/dense.h"
#include "tensor/weight_format.h"

HWY_BEFORE_NAMESPACE();
namespace singa::cpu::HWY_NAMESPACE {

// A factor, as lines of neighbouring values.
struct Factor {
  static Factor Of(ConstRows matrix, bool along_depth) {
    return {
        along_depth, [matrix](Range lines, Range values, Rows /*buffer*/) {
          return ConstRows{matrix[lines.begin] + values.begin, matrix.stride};
        }};
  }
  // `along_depth` is for the rows of `matrix`.
  static Factor Of(const WeightMatrix& matrix, const float* values,
                   bool along_depth);

  // Whether a line runs along the depth. If not, each step of it has a line.
  bool along_depth = false;
  // Gives some values of a few lines, where they lie or in the buffer.
  std::function<ConstRows(Range lines, Range values, Rows buffer)> fetch;
};

// One thread's memory for products of at most (rows, depth, columns).
class PairRoom {
 public:
  PairRoom(const CorePool& pool, int64_t rows, int64_t depth, int64_t columns,
           Scratch& scratch);

  [[nodiscard]] Rows Sums(const Frame& frame, int thread_index) const {
    return {sums_.At(frame, thread_index), stride_};
  }

  // Sums = start + a * b, on these parts of the factors. `start` is null, or
  // reaches to whole tiles of the unit.
  void Multiply(const Frame& frame, int thread_index, Range rows, Range depth,
                Range columns, const Factor& a, const Factor& b,
                ConstRows start) const;
  // Like the function of this name, for a plain `a` and a `b` that is not
  // packed.
  void Multiply(const Frame& frame, int thread_index,
                const Product& product) const;

 private:
  const Bfloat16Unit& unit_;
  int64_t pairs_stride_, stride_, buffer_stride_;
  Region<> a_, b_, sums_, buffer_;
};

// A task is a block of the result. If those are few and deep, the depth is cut
// into chunks as well, by shape alone.
class Bfloat16Matmul {
 public:
  // Gets each block of the result once, and may change its sums.
  using Finish = std::function<void(Range rows, Range columns, Rows sums)>;

  // Whether `pool` has a unit that gains time on this shape.
  static bool Pays(const CorePool& pool, int64_t rows, int64_t depth,
                   int64_t columns) {
    return pool.bfloat16() != nullptr &&
           std::min({rows, depth, columns}) >= pool.bfloat16()->shortest_side;
  }

  // For at most `rows` and `depth`.
  Bfloat16Matmul(int64_t rows, int64_t depth, int64_t columns, CorePool& pool,
                 Scratch& scratch);

  // `bias` is optional.
  void Run(const Frame& frame, int64_t rows, int64_t depth, const Factor& a,
           const Factor& b, const float* bias, const Finish& finish) const;

 private:
  CorePool& pool_;
  int64_t chunks_;
  Grid blocks_;
  PairRoom room_;
  Region<> parts_;  // (chunks, rows, columns)
};

// bfloat16_kernels.cc. Each kernel is empty where float32 is as fast.
Kernel PrepareBfloat16(const Dense& op, CorePool& pool);
Kernel PrepareBfloat16(const DenseWeightGradient& op, CorePool& pool);
// These are for convolutions without groups. Each gradient is one of the two.
Kernel PrepareBfloat16(const Convolution& op, CorePool& pool);
Kernel PrepareBfloat16FilterGradient(const ConvolutionGradient& op,
                                     CorePool& pool);
Kernel PrepareBfloat16InputGradient(const ConvolutionGradient& op,
                                    CorePool& pool);

}  // namespace singa::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // SINGA_DEVICE_CPU_BFLOAT16_MATMUL_INL_H_
