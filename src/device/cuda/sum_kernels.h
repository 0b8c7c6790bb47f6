// Sums over the rows of a matrix, in a fixed order and without atomics.

#ifndef SINGA_DEVICE_CUDA_SUM_KERNELS_H_
#define SINGA_DEVICE_CUDA_SUM_KERNELS_H_

#include "device/cuda/indexing.h"

namespace singa::cuda {

// Adds terms.At(row, column), a Terms::Sum, over the rows, and gives the result
// to terms.Store. The items are columns. Where they are cut into parts, a first
// launch fills `partial` (columns, parts), and a second adds that up.
template <typename Terms>
struct ColumnSumKernel {
  using Sum = typename Terms::Sum;

  template <typename Team>
  SINGA_HOST_DEVICE void operator()(const Team& team) const {
    const int column = team.item;
    const Range own_rows = team.PartOf(rows);
    const Sum sum =
        adds_partial
            ? team.Sum(own_rows,
                       [&](int part) { return partial[column * rows + part]; })
            : team.Sum(own_rows,
                       [&](int row) { return terms.At(row, column); });
    if (!team.leads()) return;
    if (team.parts > 1) {
      partial[column * team.parts + team.part] = sum;
    } else {
      terms.Store(column, sum);
    }
  }

  Terms terms;
  int rows;
  Sum* partial;
  bool adds_partial;
};

struct MatrixTerms {
  using Sum = float;

  [[nodiscard]] SINGA_HOST_DEVICE Sum At(int row, int column) const {
    return x[row * columns + column];
  }
  SINGA_HOST_DEVICE void Store(int column, Sum sum) const { out[column] = sum; }

  int columns;
  const float* x;
  float* out;
};

}  // namespace singa::cuda

#endif  // SINGA_DEVICE_CUDA_SUM_KERNELS_H_
