// The kernel of a chain.

#ifndef SINGA_DEVICE_CPU_CHAIN_H_
#define SINGA_DEVICE_CPU_CHAIN_H_

#include "base/thread_pool.h"
#include "tensor/chain.h"

namespace singa::cpu {

Kernel Prepare(const Chain& chain, ThreadPool& pool);

}  // namespace singa::cpu

#endif  // SINGA_DEVICE_CPU_CHAIN_H_
