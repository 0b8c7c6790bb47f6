#include "device/cuda/blas.h"

#include <cublas_v2.h>
#include <fmt/core.h>

#include <algorithm>

namespace singa::cuda {
namespace {

// The workspace size that cuBLAS's manual advises for Hopper. With a workspace
// of its own, a handle repeats its results and allocates nothing while a graph
// is captured.
constexpr int64_t kWorkspaceBytes = 32 << 20;

// In a unity build, the overload below would hide the runtime's Check.
using cuda::Check;

void Check(int gpu, std::string_view call, cublasStatus_t status) {
  if (status == CUBLAS_STATUS_SUCCESS) return;
  ThrowFailure(gpu, call,
               fmt::format("{} ({})", cublasGetStatusString(status),
                           cublasGetStatusName(status)));
}

cublasComputeType_t ComputeType(Precision precision) {
  switch (precision) {
    case Precision::kTf32:
      return CUBLAS_COMPUTE_32F_FAST_TF32;
    case Precision::kBfloat16:
      return CUBLAS_COMPUTE_32F_FAST_16BF;
    default:
      return CUBLAS_COMPUTE_32F;
  }
}

cublasOperation_t OperationOf(const Factor& factor) {
  return factor.transposed ? CUBLAS_OP_T : CUBLAS_OP_N;
}

}  // namespace

Blas::~Blas() {
  if (handle_ == nullptr) return;
  const std::scoped_lock lock(context_.driver_mutex());
  cudaSetDevice(context_.gpu());
  cublasDestroy(handle_);
}

void Blas::Open() {
  if (handle_ != nullptr) return;
  const int gpu = context_.gpu();
  workspace_ = context_.Allocate(kWorkspaceBytes);
  cublasHandle_t handle = nullptr;
  SINGA_CALL(gpu, cublasCreate, &handle);
  Owned<cublasHandle_t, cublasDestroy> owner(handle);
  // In this order, because setting the stream resets the workspace.
  SINGA_CALL(gpu, cublasSetStream, handle, context_.stream());
  SINGA_CALL(gpu, cublasSetWorkspace, handle, workspace_.get(),
             kWorkspaceBytes);
  handle_ = owner.release();
}

void Blas::Multiply(const Matmul& matmul) const {
  const int gpu = context_.gpu();
  const auto m = static_cast<int>(matmul.rows);
  const auto k = static_cast<int>(matmul.depth);
  const auto n = static_cast<int>(matmul.columns);
  const float one = 1;
  const float zero = 0;
  const bool scaled = matmul.alpha != nullptr;
  SINGA_CALL(gpu, cublasSetPointerMode, handle_,
             scaled ? CUBLAS_POINTER_MODE_DEVICE : CUBLAS_POINTER_MODE_HOST);
  // cuBLAS is column-major, so it sees transposes: c' = b' * a'.
  const Factor& a = matmul.a;
  const Factor& b = matmul.b;
  SINGA_CALL(gpu, cublasGemmEx, handle_, OperationOf(b), OperationOf(a), n, m,
             k, scaled ? matmul.alpha : &one, b.values, CUDA_R_32F,
             std::max(b.transposed ? k : n, 1), a.values, CUDA_R_32F,
             std::max(a.transposed ? m : k, 1), scaled ? matmul.beta : &zero,
             matmul.c, CUDA_R_32F, std::max(n, 1),
             ComputeType(context_.precision()), CUBLAS_GEMM_DEFAULT);
}

}  // namespace singa::cuda
