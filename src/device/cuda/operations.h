// The Kernel of every operation. The caller selects the GPU and holds the
// driver mutex, around both Prepare and Kernel::run.

#ifndef SINGA_DEVICE_CUDA_OPERATIONS_H_
#define SINGA_DEVICE_CUDA_OPERATIONS_H_

#include <cstdint>
#include <string>

#include "device/cuda/context.h"
#include "device/cuda/elementwise_kernels.h"
#include "device/cuda/sum_kernels.h"
#include "tensor/operations.h"

namespace singa::cuda {

class Blas;
class Dnn;

// elementwise.cc
Kernel Prepare(const Elementwise& op, Context& context);
Kernel Prepare(const Transpose& op, Context& context);
Kernel Prepare(const CopyColumns& op, Context& context);
Kernel Prepare(const Dropout& op, Context& context);
Kernel Prepare(const Crop& op, Context& context);
Kernel Prepare(const RandomValues& op, Context& context);
Kernel Prepare(const Lrn& op, Context& context);
Kernel Prepare(const LrnGradient& op, Context& context);
Kernel Prepare(const BatchNorm& op, Context& context);
Kernel Prepare(const BatchNormGradient& op, Context& context);
Kernel Prepare(const CrossEntropyGradient& op, Context& context);
Kernel Prepare(const PointwiseLossGradient& op, Context& context);
// reductions.cc
Kernel Prepare(const SumRows& op, Context& context);
Kernel Prepare(const BatchNormSums& op, Context& context);
Kernel Prepare(const Softmax& op, Context& context);
Kernel Prepare(const SoftmaxGradient& op, Context& context);
Kernel Prepare(const CrossEntropy& op, Context& context);
Kernel Prepare(const CountCorrect& op, Context& context);
Kernel Prepare(const SumSquares& op, Context& context);
Kernel Prepare(const PointwiseLoss& op, Context& context);
// matmuls.cc
Kernel Prepare(const Update& op, Context& context);
Kernel Prepare(const Dense& op, Context& context, Blas& blas);
Kernel Prepare(const DenseWeightGradient& op, Context& context, Blas& blas);
// indices.cc
Kernel Prepare(const OneHot& op, Context& context);
Kernel Prepare(const Lookup& op, Context& context);
Kernel Prepare(const LookupGradient& op, Context& context);
Kernel Prepare(const ArgSort& op, Context& context);
// recurrence.cc
Kernel Prepare(const Recurrence& op, Context& context, Blas& blas);
Kernel Prepare(const RecurrenceGradient& op, Context& context, Blas& blas);
// pooling.cc
Kernel Prepare(const Pool& op, Context& context);
Kernel Prepare(const PoolGradient& op, Context& context);
// convolution.cc
Kernel Prepare(const Convolution& op, Context& context, Dnn& dnn);
Kernel Prepare(const ConvolutionGradient& op, Context& context, Dnn& dnn);

// Names an operation for errors, such as "a matmul of (64, 784) and
// (784, 500)".
std::string Describe(const Operation& operation);

inline constexpr int64_t kFloatBytes = sizeof(float);

// Casts to int a size within one tensor, which kMaxTensorValues bounds.
inline int Narrow(int64_t size) { return static_cast<int>(size); }

// Throws InputError unless the padded lengths are below 2^31.
void RequireNarrow(const Windows& windows);

// Where an operation's result goes.
Finished FinishedOf(const auto& op, const Frame& frame) {
  Finished result{frame.Get(op.out), Finisher(op.epilogue, frame)};
  if constexpr (requires { op.bias; }) result.bias = frame.Get(op.bias);
  return result;
}

// Queues a copy of `count` values: of zeros without `from`, and of nothing
// without `to`.
inline void CopyValues(const float* from, int64_t count, float* to,
                       const Context& context) {
  if (to != nullptr)
    context.ForPacks(count, count, ElementwiseKernel<>{from, {to}});
}

// A kernel that adds up the columns of make_terms(frame).
template <typename MakeTerms>
Kernel SumColumns(Context& context, int64_t rows, int64_t columns,
                  MakeTerms make_terms) {
  using Functor = ColumnSumKernel<decltype(make_terms(Frame{}))>;
  using Sum = typename Functor::Sum;
  const TeamGrid grid = TeamGrid::OfColumns(rows, columns, sizeof(Sum));
  const int64_t partials = grid.parts > 1 ? grid.parts * columns : 0;
  return {partials * int64_t{sizeof(Sum)}, [=, &context](const Frame& frame) {
            Functor kernel{make_terms(frame), Narrow(rows),
                           reinterpret_cast<Sum*>(frame.scratch), false};
            context.ForTeams(grid, kernel);
            if (grid.parts == 1) return;
            kernel.rows = grid.parts;
            kernel.adds_partial = true;
            context.ForTeams(TeamGrid::OfRows(columns, grid.parts), kernel);
          }};
}

}  // namespace singa::cuda

#endif  // SINGA_DEVICE_CUDA_OPERATIONS_H_
