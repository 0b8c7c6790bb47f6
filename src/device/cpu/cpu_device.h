// The default device: tuned kernels on a pool of threads.

#ifndef SINGA_DEVICE_CPU_CPU_DEVICE_H_
#define SINGA_DEVICE_CPU_CPU_DEVICE_H_

#include <memory>
#include <string>

#include "tensor/device.h"

namespace singa {

// Results do not depend on `threads`.
std::unique_ptr<Device> MakeCpuDevice(int threads);

// The vector instructions that the kernels use on this CPU, such as "AVX2".
std::string CpuVectorInstructions();

}  // namespace singa

#endif  // SINGA_DEVICE_CPU_CPU_DEVICE_H_
