// Loads the CUDA module on demand, so that singa starts without CUDA.

#ifndef SINGA_DEVICE_LOADER_CUDA_LOADER_H_
#define SINGA_DEVICE_LOADER_CUDA_LOADER_H_

#include <filesystem>
#include <memory>

#include "tensor/gpu.h"

namespace singa {

// A GpuLoader for libsinga_cuda.so in the executable's folder. The text of its
// InputError is a clause, such as "no NVIDIA driver is installed".
std::unique_ptr<GpuPlatform> LoadCuda();

// Like LoadCuda, for the module at `path`.
std::unique_ptr<GpuPlatform> LoadCudaFrom(const std::filesystem::path& path);

// What the module exports as `singa_cuda_module`. This layout never changes.
struct CudaModule {
  const char* interface;  // A digest of the headers that both sides share.
  GpuLoader load;
};

}  // namespace singa

#endif  // SINGA_DEVICE_LOADER_CUDA_LOADER_H_
