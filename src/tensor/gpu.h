// Devices with memory of their own, whose work runs behind the host's calls.

#ifndef SINGA_TENSOR_GPU_H_
#define SINGA_TENSOR_GPU_H_

#include <chrono>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "tensor/device.h"
#include "tensor/process_group.h"

namespace singa {

// What float32 factors of matmuls and convolutions may be rounded to. Sums are
// taken in float32. Only at kBfloat16 may an operation have such tensors.
enum class Precision { kFloat32, kTf32, kBfloat16 };

// One stream of work on a GPU; several may use the same GPU, and then share its
// memory. Any thread may use it, one at a time. Failures are RunErrors, and may
// surface in a later call than the one that caused them.
//
// Upload goes through a few pinned buffers on a copy stream, so it overlaps
// earlier work, and blocks only when the host is several steps ahead. Download
// waits for all earlier work.
class Gpu : public Device {
 public:
  // A copy that runs beside the stream. It may be started again once it is
  // done.
  class SideCopy {
   public:
    virtual ~SideCopy() = default;

    // Begins when the work queued so far is done; later work does not wait for
    // it. With no bytes it only tells when that is.
    virtual void Start(const void* device, int64_t bytes, void* pinned) = 0;
    [[nodiscard]] virtual bool IsDone() = 0;
    virtual void Wait() = 0;
  };

  [[nodiscard]] bool is_host() const final { return false; }
  // The GPU's number, as a job's `gpu` gives it.
  [[nodiscard]] virtual int index() const = 0;

  // Zeroed host memory that any GPU can copy to and from without the host.
  virtual Buffer AllocatePinned(int64_t bytes) = 0;
  // Lets Copy go straight between this GPU and another, in both directions.
  // Returns false if the pair cannot.
  virtual bool EnablePeer(int other) = 0;
  // Queues a copy. Each end is pinned or is any GPU's memory, but two different
  // GPUs must be this one and an enabled peer. It is ordered with no other
  // stream.
  virtual void Copy(const void* from, int64_t bytes, void* to) = 0;
  virtual std::unique_ptr<SideCopy> NewSideCopy() = 0;
};

// Where the GPUs of one process stand in a group that may span several.
struct GroupSeats {
  std::string id;  // What NewGroupId has given one process of the group.
  int first = 0;   // The rank of this process's first GPU.
  int size = 1;    // The GPUs of all processes.
};

// The GPUs of a machine. It must outlive what it makes.
class GpuPlatform {
 public:
  virtual ~GpuPlatform() = default;

  // The GPUs' models by index, such as "NVIDIA H100 80GB HBM3". There is at
  // least one.
  [[nodiscard]] virtual std::vector<std::string> Models() const = 0;
  // The libraries' versions, such as "CUDA 13.0, cuDNN 9.19.0, NCCL 2.28.9".
  [[nodiscard]] virtual std::string Versions() const = 0;

  // Throws InputError if that GPU is too old for this build or for `precision`.
  virtual std::unique_ptr<Gpu> Open(int index, Precision precision) = 0;
  // A name that GPU `index` has in every process, and no other GPU has.
  [[nodiscard]] virtual std::string Identity(int index) const = 0;
  virtual std::string NewGroupId() = 0;
  // Gives each of `gpus`, which must outlive it, its end of a group of distinct
  // GPUs, once all processes have called Join. All ends get the same bits.
  // Those of one process must make all their calls together, even Trade. While
  // an end exists, a wait of its Gpu throws when `timeout` passes without
  // progress: LostPeerError if the group spans processes, and otherwise
  // RunError.
  virtual std::vector<std::unique_ptr<ProcessGroup>> Join(
      std::span<Gpu* const> gpus, const GroupSeats& seats,
      std::chrono::milliseconds timeout) = 0;
};

// Loads a platform. Throws InputError, whose text says what is missing, if
// there is no GPU to use.
using GpuLoader = std::unique_ptr<GpuPlatform> (*)();

}  // namespace singa

#endif  // SINGA_TENSOR_GPU_H_
