// The threads that kernels run on, with each one's own memory.

#ifndef SINGA_DEVICE_CPU_CORE_POOL_H_
#define SINGA_DEVICE_CPU_CORE_POOL_H_

#include <cstddef>
#include <cstdint>
#include <memory>

#include "base/thread_pool.h"
#include "device/cpu/bfloat16_unit.h"
#include "device/cpu/placement.h"
#include "tensor/device.h"

namespace singa::cpu {

class CorePool {
 public:
  // With `bfloat16`, large matmuls round their factors and run on that unit.
  explicit CorePool(int threads, const ThreadPlaces& places = {},
                    const Bfloat16Unit* bfloat16 = nullptr);
  virtual ~CorePool() = default;

  // As in ThreadPool. A benchmark overrides these, to time each task.
  [[nodiscard]] virtual int threads() const { return pool_.threads(); }
  virtual void Run(int64_t tasks, TaskRef work) { pool_.Run(tasks, work); }

  // How many equal tasks of `flop` in all keep the threads busy to the
  // end: one for each thread, more if some cores are slow, and fewer if a task
  // would not repay its thread's start.
  [[nodiscard]] int64_t SharesOf(double flop) const;

  [[nodiscard]] const Bfloat16Unit* bfloat16() const { return bfloat16_; }

  // A pool of one thread, for kernels that run inside a task of this one. It
  // has no state, so all threads may use it at once.
  CorePool& WithinTask();

  // Gives each thread at least `bytes` of local memory, which holds nothing
  // between two runs. All kernels use the same, so it stays in the thread's
  // cache, and on its NUMA node. Throws RunError.
  void ReserveLocal(int64_t bytes);
  [[nodiscard]] std::byte* Local(int thread_index) const {
    return local_.get() + thread_index * local_stride_;
  }
  [[nodiscard]] int64_t local_bytes() const {
    return local_size_ * pool_.threads();
  }

 private:
  ThreadPool pool_;
  bool has_slow_cores_;
  const Bfloat16Unit* bfloat16_;
  std::unique_ptr<CorePool> within_task_;
  Buffer local_;
  int64_t local_size_ = 0;
  int64_t local_stride_ = 0;
};

}  // namespace singa::cpu

#endif  // SINGA_DEVICE_CPU_CORE_POOL_H_
