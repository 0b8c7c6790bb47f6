// The simulated GPUs that platform.cc puts behind `gpu:`.

#ifndef SINGA_TEST_ACCELERATOR_PLATFORM_H_
#define SINGA_TEST_ACCELERATOR_PLATFORM_H_

#include "accelerator/machine.h"

namespace singa::simulated {

// The Machine of the newest platform, while that platform lives.
Machine& LoadedMachine();

}  // namespace singa::simulated

#endif  // SINGA_TEST_ACCELERATOR_PLATFORM_H_
