// Row-major matmuls through cuBLAS.

#ifndef SINGA_DEVICE_CUDA_BLAS_H_
#define SINGA_DEVICE_CUDA_BLAS_H_

#include <cstdint>

#include "device/cuda/context.h"

struct cublasContext;

namespace singa::cuda {

// A dense matrix, which is stored as its transpose if `transposed`.
struct Factor {
  const float* values = nullptr;
  bool transposed = false;
};

// c (rows, columns) = alpha * a (rows, depth) * b (depth, columns) + beta * c.
struct Matmul {
  int64_t rows, depth, columns;
  Factor a, b;
  float* c;
  // alpha and beta are both in device memory, or both null for 1 and 0.
  const float* alpha = nullptr;
  const float* beta = nullptr;
};

class Blas {
 public:
  explicit Blas(Context& context) : context_(context) {}
  Blas(const Blas&) = delete;
  Blas& operator=(const Blas&) = delete;
  ~Blas();

  // Starts cuBLAS, the first time. It must precede Multiply.
  void Open();
  // Queues `matmul` at the context's precision.
  void Multiply(const Matmul& matmul) const;

 private:
  Context& context_;
  Buffer workspace_;
  cublasContext* handle_ = nullptr;
};

}  // namespace singa::cuda

#endif  // SINGA_DEVICE_CUDA_BLAS_H_
