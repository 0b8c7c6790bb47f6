// Row-major matmuls through OpenBLAS.

#ifndef SINGA_DEVICE_REFERENCE_BLAS_H_
#define SINGA_DEVICE_REFERENCE_BLAS_H_

#include <cblas.h>

#include <cstdint>
#include <memory>

namespace singa::reference {

// A dense matrix, which is stored as its transpose if `transposed`.
struct Factor {
  const float* values = nullptr;
  bool transposed = false;
};

// OpenBLAS on one thread. It is loaded here and not linked, because it starts
// a thread per core as it loads, which no job on another device should pay for.
class Blas {
 public:
  // Sets an environment variable, so call it before other threads run. Throws
  // InputError if the library is not installed.
  Blas();

  // c (rows, columns) = a (rows, depth) * b (depth, columns) + keep * c.
  void Multiply(int64_t rows, int64_t depth, int64_t columns, Factor a,
                Factor b, float* c, float keep = 0) const;

 private:
  std::unique_ptr<void, int (*)(void*)> library_;
  decltype(&cblas_sgemm) sgemm_;
};

// Adds `bias`, if there is one, to each row.
inline void AddBias(const float* bias, int64_t rows, int64_t columns,
                    float* matrix) {
  for (int64_t i = 0; bias != nullptr && i < rows * columns; ++i)
    matrix[i] += bias[i % columns];
}

}  // namespace singa::reference

#endif  // SINGA_DEVICE_REFERENCE_BLAS_H_
