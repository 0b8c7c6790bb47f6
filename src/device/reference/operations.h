// The reference implementation of every operation.

#ifndef SINGA_DEVICE_REFERENCE_OPERATIONS_H_
#define SINGA_DEVICE_REFERENCE_OPERATIONS_H_

#include <cstdint>

#include "tensor/operations.h"
#include "tensor/tensor.h"

namespace singa::reference {

class Blas;

// elementwise.cc
void Run(const Elementwise& op, const Frame& frame);
void Run(const Transpose& op, const Frame& frame);
void Run(const CopyColumns& op, const Frame& frame);
void Run(const Dropout& op, const Frame& frame);
void Run(const Crop& op, const Frame& frame);
void Run(const RandomValues& op, const Frame& frame);
// indices.cc
void Run(const OneHot& op, const Frame& frame);
void Run(const Lookup& op, const Frame& frame);
void Run(const LookupGradient& op, const Frame& frame);
void Run(const ArgSort& op, const Frame& frame);
// recurrence.cc
void Run(const Recurrence& op, const Frame& frame, const Blas& blas);
void Run(const RecurrenceGradient& op, const Frame& frame, const Blas& blas);
// update.cc
void Run(const Update& op, const Frame& frame);
// matmuls.cc
void Run(const Dense& op, const Frame& frame, const Blas& blas);
void Run(const DenseWeightGradient& op, const Frame& frame, const Blas& blas);
void Run(const SumRows& op, const Frame& frame);
// windows.cc
void Run(const Convolution& op, const Frame& frame, const Blas& blas);
void Run(const ConvolutionGradient& op, const Frame& frame, const Blas& blas);
void Run(const Pool& op, const Frame& frame);
void Run(const PoolGradient& op, const Frame& frame);
// normalisation.cc
void Run(const Lrn& op, const Frame& frame);
void Run(const LrnGradient& op, const Frame& frame);
void Run(const BatchNormSums& op, const Frame& frame);
void Run(const BatchNorm& op, const Frame& frame);
void Run(const BatchNormGradient& op, const Frame& frame);
// losses.cc
void Run(const Softmax& op, const Frame& frame);
void Run(const SoftmaxGradient& op, const Frame& frame);
void Run(const CrossEntropy& op, const Frame& frame);
void Run(const CountCorrect& op, const Frame& frame);
void Run(const SumSquares& op, const Frame& frame);
void Run(const CrossEntropyGradient& op, const Frame& frame);
void Run(const PointwiseLoss& op, const Frame& frame);
void Run(const PointwiseLossGradient& op, const Frame& frame);

// Applies `epilogue` to the `count` values of `out`, in place.
void Finish(const Epilogue& epilogue, Tensor out, int64_t count,
            const Frame& frame);

void ApplyUpdate(const UpdateTarget& target, const float* gradient,
                 int64_t count, const Frame& frame);

}  // namespace singa::reference

#endif  // SINGA_DEVICE_REFERENCE_OPERATIONS_H_
