#include "device/loader/cuda_loader.h"

#include "base/module_file.h"

namespace singa {
namespace {

constexpr ModuleFile kCuda{.name = "CUDA",
                           .file = "libsinga_cuda.so",
                           .symbol = "singa_cuda_module",
                           .interface = SINGA_GPU_INTERFACE,
                           .built_with = "nvcc, cuBLAS, cuDNN 9 and NCCL",
                           .needs = "cuBLAS, cuDNN 9 and NCCL"};

}  // namespace

std::unique_ptr<GpuPlatform> LoadCuda() { return LoadCudaFrom(kCuda.Path()); }

std::unique_ptr<GpuPlatform> LoadCudaFrom(const std::filesystem::path& path) {
  return static_cast<const CudaModule*>(kCuda.Load(path))->load();
}

}  // namespace singa
