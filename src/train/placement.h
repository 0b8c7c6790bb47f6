// Where a job runs: one worker on the CPU.

#ifndef SINGA_TRAIN_PLACEMENT_H_
#define SINGA_TRAIN_PLACEMENT_H_

#include <memory>

#include "config/job.h"
#include "tensor/device.h"

namespace singa {

// Throws InputError, with a remedy, if the job needs a GPU, an algorithm or,
// when `training`, a topology that this build lacks.
void RequireSupported(const Job& job, bool training);

// The device that `cpu_kernels` and `threads` ask for.
std::unique_ptr<Device> MakeWorkerDevice(const JobProto& job);

}  // namespace singa

#endif  // SINGA_TRAIN_PLACEMENT_H_
