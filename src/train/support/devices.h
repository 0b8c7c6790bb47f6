// The devices of one process's workers.

#ifndef SINGA_TRAIN_SUPPORT_DEVICES_H_
#define SINGA_TRAIN_SUPPORT_DEVICES_H_

#include <memory>
#include <string>
#include <vector>

#include "config/job.h"
#include "device/cpu/placement.h"
#include "tensor/gpu.h"

namespace singa {

// The processes with workers that may run on this one's CPUs.
struct CpuSharers {
  int count = 1;
  // This process's number among them, or -1 unless all have the same CPUs.
  int index = 0;
};

// NCCL's sockets have no authentication. So unless the user has set
// NCCL_SOCKET_IFNAME, this keeps them on the interface that has the address of
// `host`, or else on loopback. Under a launcher, only a host other than
// localhost restricts them. The process must have one thread.
void ConfineNccl(const std::string& host, bool has_launcher);

// Opens the workers' devices, and must outlive them.
class Devices {
 public:
  // The process has `workers`, from number `first` among its host's. Loads the
  // GPUs only if one of them needs that. Throws InputError for a GPU that is
  // absent.
  Devices(const Job& job, GpuLoader load_gpus, int first = 0, int workers = 1,
          CpuSharers sharers = {});

  // The GPU of the process's worker number `worker`, or kCpu.
  [[nodiscard]] int GpuOf(int worker) const;

  // A new stream on a GPU, or for kCpu new threads on the cores of `worker`.
  [[nodiscard]] std::unique_ptr<Device> Open(int gpu, int worker = 0) const;
  // The CPU with one thread, for parameter servers and for memory.
  [[nodiscard]] std::unique_ptr<Device> OpenHost() const;
  [[nodiscard]] GpuPlatform& platform() const { return *platform_; }

 private:
  [[nodiscard]] InputError Unusable(int gpu, const std::string& cause) const;

  const Job& job_;
  int first_;
  int workers_;
  CpuSharers sharers_;
  int threads_;  // Of each CPU worker.
  std::vector<Cpu> cpus_;
  std::unique_ptr<GpuPlatform> platform_;
};

}  // namespace singa

#endif  // SINGA_TRAIN_SUPPORT_DEVICES_H_
