// The machine's NVIDIA GPUs.

#ifndef SINGA_DEVICE_CUDA_PLATFORM_H_
#define SINGA_DEVICE_CUDA_PLATFORM_H_

#include <memory>

#include "tensor/gpu.h"

namespace singa::cuda {

// The GpuLoader for CUDA. It may set an environment variable, so call it before
// other threads run. A process should have one platform in use at a time.
std::unique_ptr<GpuPlatform> MakePlatform();

}  // namespace singa::cuda

#endif  // SINGA_DEVICE_CUDA_PLATFORM_H_
