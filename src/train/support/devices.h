// The devices of one process's workers.

#ifndef SINGA_TRAIN_SUPPORT_DEVICES_H_
#define SINGA_TRAIN_SUPPORT_DEVICES_H_

#include <memory>
#include <string>
#include <vector>

#include "config/job.h"
#include "tensor/gpu.h"

namespace singa {

// What `threads` comes to for each of the `workers` of a process, when the
// machine has `processes` such processes.
int ThreadsPerWorker(const JobProto& job, int processes = 1, int workers = 1);

// Opens the workers' devices, and must outlive them.
class Devices {
 public:
  // The process has `workers`, from number `first` among its host's. A CPU
  // worker gets `threads`. Loads the GPUs only if one of them needs that.
  // Throws InputError for a GPU that is absent.
  Devices(const Job& job, GpuLoader load_gpus, int first, int workers,
          int threads);

  // The GPU of the process's worker number `worker`, or kCpu.
  [[nodiscard]] int GpuOf(int worker) const;

  // A new stream on a GPU, or new threads for kCpu.
  [[nodiscard]] std::unique_ptr<Device> Open(int gpu) const;
  // The CPU with one thread, for parameter servers and for memory.
  [[nodiscard]] std::unique_ptr<Device> OpenHost() const;
  [[nodiscard]] GpuPlatform& platform() const { return *platform_; }

 private:
  [[nodiscard]] InputError Unusable(int gpu, const std::string& cause) const;

  const Job& job_;
  int first_;
  int threads_;
  std::unique_ptr<GpuPlatform> platform_;
};

}  // namespace singa

#endif  // SINGA_TRAIN_SUPPORT_DEVICES_H_
