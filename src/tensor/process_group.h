// How the workers of one synchronous group move values among themselves.

#ifndef SINGA_TENSOR_PROCESS_GROUP_H_
#define SINGA_TENSOR_PROCESS_GROUP_H_

#include <algorithm>
#include <cstdint>
#include <span>

#include "tensor/collective.h"

namespace singa {

// One worker's end of a group, whether its workers are threads or processes.
// All values are in the memory of the worker's device, and all calls are
// ordered with that device's work. One thread at a time may use it. Every
// worker starts the same reduce-scatters in one order, and the same
// all-gathers.
class ProcessGroup : public Collective {
 public:
  using Transfer = int64_t;
  static constexpr Transfer kNoTransfer = 0;  // A transfer that is always done.

  // Values on their way to or from another worker.
  struct Parcel {
    int worker = 0;
    std::span<float> values;
    bool exact = true;  // Whether the wire must not round the values.
  };

  // The slice of `values` that `worker` owns. The last may be short or empty.
  static std::span<float> Slice(std::span<float> values, int64_t slice,
                                int worker) {
    const int64_t first = std::min(worker * slice, std::ssize(values));
    return values.subspan(first, std::min(slice, std::ssize(values) - first));
  }

  [[nodiscard]] virtual int rank() const = 0;
  [[nodiscard]] virtual int size() const = 0;
  [[nodiscard]] bool is_alone() const final { return size() == 1; }
  // Whether all kinds of call share one queue, as NCCL's do. The workers must
  // then agree on their order, so none may depend on what IsDone says.
  [[nodiscard]] virtual bool has_one_queue() const { return false; }

  // Sends and receives at once. What one worker sends to another arrives in
  // order. It may wait for the workers that it sends to.
  virtual void Trade(std::span<const Parcel> sends,
                     std::span<const Parcel> receives) = 0;

  // Begins to replace this worker's slice by its sum over the group.
  virtual Transfer ReduceScatter(std::span<float> values, int64_t slice) = 0;
  // Begins to replace every other slice by its owner's.
  virtual Transfer AllGather(std::span<float> values, int64_t slice) = 0;
  // Whether Wait would hold up neither the host nor the device.
  [[nodiscard]] virtual bool IsDone(Transfer transfer) = 0;
  // Lets later work read the result. Call it once for each transfer. What this
  // worker has sent may be overwritten only after a later transfer of the same
  // values has been awaited.
  virtual void Wait(Transfer transfer) = 0;

  // Ends the waits that the job's Transport cannot interrupt, now and from now
  // on, with a RunError. Any thread may call it.
  virtual void Abandon() {}
};

}  // namespace singa

#endif  // SINGA_TENSOR_PROCESS_GROUP_H_
