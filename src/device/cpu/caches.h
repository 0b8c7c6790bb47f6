// How much a blocked matmul keeps in each cache. These sizes may cut a sum
// only where it goes on in the same order, so that no result depends on them.

#ifndef SINGA_DEVICE_CPU_CACHES_H_
#define SINGA_DEVICE_CPU_CACHES_H_

#include <cstdint>

namespace singa::cpu {

// The floats in a panel, which stays in the first-level cache while rows pass
// by it.
int64_t PanelFloats();
// The floats in a block of panels, which stays in the second-level cache.
int64_t BlockFloats();

}  // namespace singa::cpu

#endif  // SINGA_DEVICE_CPU_CACHES_H_
