// Row-major matrix products through OpenBLAS.

#ifndef SINGA_DEVICE_REFERENCE_BLAS_H_
#define SINGA_DEVICE_REFERENCE_BLAS_H_

#include <cblas.h>

#include <cstdint>

namespace singa::reference {

// A dense matrix, which is stored as its transpose if `transposed`.
struct Factor {
  const float* values = nullptr;
  bool transposed = false;
};

// c (rows, columns) = a (rows, depth) * b (depth, columns) + keep * c.
inline void Multiply(int64_t rows, int64_t depth, int64_t columns, Factor a,
                     Factor b, float* c, float keep = 0) {
  const auto m = static_cast<int>(rows);
  const auto k = static_cast<int>(depth);
  const auto n = static_cast<int>(columns);
  cblas_sgemm(CblasRowMajor, a.transposed ? CblasTrans : CblasNoTrans,
              b.transposed ? CblasTrans : CblasNoTrans, m, n, k, 1, a.values,
              a.transposed ? m : k, b.values, b.transposed ? k : n, keep, c, n);
}

// Adds `bias`, if there is one, to each row.
inline void AddBias(const float* bias, int64_t rows, int64_t columns,
                    float* matrix) {
  for (int64_t i = 0; bias != nullptr && i < rows * columns; ++i)
    matrix[i] += bias[i % columns];
}

}  // namespace singa::reference

#endif  // SINGA_DEVICE_REFERENCE_BLAS_H_
