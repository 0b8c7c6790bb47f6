// Matmuls with a row for each pixel or token of a batch, so that the weights
// are small beside the other factor.

#if defined(SINGA_DEVICE_CPU_TALL_MATMUL_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef SINGA_DEVICE_CPU_TALL_MATMUL_INL_H_
#undef SINGA_DEVICE_CPU_TALL_MATMUL_INL_H_
#else
#define SINGA_DEVICE_CPU_TALL_MATMUL_INL_H_
#endif

#include <cstdint>

#include "device/cpu/core_pool.h"
#include "device/cpu/matrix-inl.h"
#include "device/cpu/tasks.h"
#include "ops/convolution.h"
#include "ops/dense.h"
#include "tensor/device.h"

HWY_BEFORE_NAMESPACE();
namespace singa::cpu::HWY_NAMESPACE {

// From this many rows on, these kernels beat those that stream weights of any
// size.
inline constexpr int64_t kFewestTallRows = 500;

// Of a dense matrix.
inline bool IsZeroRow(ConstRows matrix, int64_t row) {
  for (int64_t j = 0; j < matrix.stride; j += kLanes) {
    const Vec values =
        FirstLanes{std::min(kLanes, matrix.stride - j)}.Load(matrix[row] + j);
    if (!hn::AllTrue(Floats(), hn::Eq(values, Zeros()))) return false;
  }
  return true;
}

// `rows` without the rows of zeros at either end. A gradient has many where the
// loss reads few tokens or pixels.
inline Range WithoutZeroEnds(ConstRows matrix, Range rows) {
  while (rows.size() > 0 && IsZeroRow(matrix, rows.begin)) ++rows.begin;
  while (rows.size() > 0 && IsZeroRow(matrix, rows.end - 1)) --rows.end;
  return rows;
}

// tall_matmul.cc
Kernel PrepareTall(const Dense& op, CorePool& pool);

// tall_weight_gradient.cc
Kernel PrepareTall(const DenseWeightGradient& op, CorePool& pool);
// The gradient of the weights alone, of a convolution without groups.
Kernel PrepareTall(const ConvolutionGradient& op, CorePool& pool);

}  // namespace singa::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // SINGA_DEVICE_CPU_TALL_MATMUL_INL_H_
