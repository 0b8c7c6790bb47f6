#include <vector>

#include "device/reference/blas.h"
#include "device/reference/operations.h"

namespace singa::reference {

void Run(const Dense& op, const Frame& frame, const Blas& blas) {
  blas.Multiply(op.rows, op.depth, op.columns, {frame.Get(op.x)},
                {frame.Get(op.weights), op.transposed}, frame.Get(op.out));
  AddBias(frame.Get(op.bias), op.rows, op.columns, frame.Get(op.out));
  Finish(op.epilogue, op.out, op.rows * op.columns, frame);
}

void Run(const DenseWeightGradient& op, const Frame& frame, const Blas& blas) {
  std::vector<float> gradient(op.out ? 0 : op.rows * op.columns);
  blas.Multiply(op.rows, op.batch, op.columns, {frame.Get(op.a), true},
                {frame.Get(op.b)},
                op.out ? frame.Get(op.out) : gradient.data());
  if (!op.out)
    ApplyUpdate(op.target, gradient.data(), op.rows * op.columns, frame);
}

void Run(const SumRows& op, const Frame& frame) {
  for (int64_t column = 0; column < op.columns; ++column) {
    double sum = 0;
    for (int64_t row = 0; row < op.rows; ++row)
      sum += frame.Get(op.x)[row * op.columns + column];
    frame.Get(op.out)[column] = static_cast<float>(sum);
  }
}

}  // namespace singa::reference
