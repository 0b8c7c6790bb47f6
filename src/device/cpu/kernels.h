// The tuned kernel of every operation, for the best vector target of this CPU.
//
// Work is cut into tasks by shape alone, or so that no sum crosses a cut;
// results therefore never depend on the number of threads.

#ifndef SINGA_DEVICE_CPU_KERNELS_H_
#define SINGA_DEVICE_CPU_KERNELS_H_

#include "base/thread_pool.h"
#include "tensor/device.h"
#include "tensor/operations.h"

namespace singa::cpu {

// elementwise.cc
Kernel Prepare(const Elementwise& op, ThreadPool& pool);
Kernel Prepare(const SumRows& op, ThreadPool& pool);
// random_values.cc
Kernel Prepare(const Dropout& op, ThreadPool& pool);
Kernel Prepare(const RandomValues& op, ThreadPool& pool);
// indices.cc
Kernel Prepare(const OneHot& op, ThreadPool& pool);
Kernel Prepare(const Lookup& op, ThreadPool& pool);
Kernel Prepare(const LookupGradient& op, ThreadPool& pool);
Kernel Prepare(const ArgSort& op, ThreadPool& pool);
// rearrange.cc
Kernel Prepare(const Transpose& op, ThreadPool& pool);
Kernel Prepare(const CopyColumns& op, ThreadPool& pool);
Kernel Prepare(const Crop& op, ThreadPool& pool);
// update.cc
Kernel Prepare(const Update& op, ThreadPool& pool);
// dense.cc
Kernel Prepare(const Dense& op, ThreadPool& pool);
// dense_weight_gradient.cc
Kernel Prepare(const DenseWeightGradient& op, ThreadPool& pool);
// recurrence.cc
Kernel Prepare(const Recurrence& op, ThreadPool& pool);
// recurrence_gradient.cc
Kernel Prepare(const RecurrenceGradient& op, ThreadPool& pool);
// convolution.cc
Kernel Prepare(const Convolution& op, ThreadPool& pool);
Kernel Prepare(const ConvolutionGradient& op, ThreadPool& pool);
// pooling.cc
Kernel Prepare(const Pool& op, ThreadPool& pool);
Kernel Prepare(const PoolGradient& op, ThreadPool& pool);
// lrn.cc
Kernel Prepare(const Lrn& op, ThreadPool& pool);
Kernel Prepare(const LrnGradient& op, ThreadPool& pool);
// batch_norm.cc
Kernel Prepare(const BatchNormSums& op, ThreadPool& pool);
Kernel Prepare(const BatchNorm& op, ThreadPool& pool);
Kernel Prepare(const BatchNormGradient& op, ThreadPool& pool);
// losses.cc
Kernel Prepare(const Softmax& op, ThreadPool& pool);
Kernel Prepare(const SoftmaxGradient& op, ThreadPool& pool);
Kernel Prepare(const CrossEntropy& op, ThreadPool& pool);
Kernel Prepare(const CountCorrect& op, ThreadPool& pool);
Kernel Prepare(const SumSquares& op, ThreadPool& pool);
Kernel Prepare(const CrossEntropyGradient& op, ThreadPool& pool);
Kernel Prepare(const PointwiseLoss& op, ThreadPool& pool);
Kernel Prepare(const PointwiseLossGradient& op, ThreadPool& pool);

}  // namespace singa::cpu

// Defines Prepare for `Op` as a call of the best target's PrepareOp.
#define SINGA_CPU_DISPATCH(Op)                          \
  HWY_EXPORT(Prepare##Op);                              \
  Kernel Prepare(const Op& op, ThreadPool& pool) {      \
    return HWY_DYNAMIC_DISPATCH(Prepare##Op)(op, pool); \
  }

#endif  // SINGA_DEVICE_CPU_KERNELS_H_
