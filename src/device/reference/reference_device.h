// Plain loops and OpenBLAS on one thread: the oracle for every other device.

#ifndef SINGA_DEVICE_REFERENCE_REFERENCE_DEVICE_H_
#define SINGA_DEVICE_REFERENCE_REFERENCE_DEVICE_H_

#include <memory>

#include "tensor/device.h"

namespace singa {

// Throws InputError if OpenBLAS is not installed.
std::unique_ptr<Device> MakeReferenceDevice();

}  // namespace singa

#endif  // SINGA_DEVICE_REFERENCE_REFERENCE_DEVICE_H_
