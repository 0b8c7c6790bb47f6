// The two halves of an all-reduce over all processes of a job: the transfers of
// a reduce-scatter, and an all-gather.

#ifndef SINGA_COMM_RANK_COLLECTIVE_H_
#define SINGA_COMM_RANK_COLLECTIVE_H_

#include <cstdint>
#include <functional>
#include <span>

namespace singa {

// StartScatter and StartGather cut `values` into slices of `slice` values, of
// which rank R owns number R; the last ones may be short or empty. Neither
// adds, so the order of a sum is the caller's. Every rank starts the same
// scatters in one order, and the same gathers. Their memory must be left alone
// until they are done. For one thread at a time.
class RankCollective {
 public:
  using Transfer = int64_t;
  static constexpr Transfer kNoTransfer = 0;  // A transfer that is always done.
  // The limit of `slice` times the number of ranks.
  static constexpr int64_t kMostValues = INT32_MAX;

  virtual ~RankCollective() = default;

  // Whether the values may be in a GPU's memory.
  [[nodiscard]] virtual bool takes_gpu_memory() const = 0;
  // Runs `select`, which is to make the values' GPU the current one, on the
  // thread that will move the values.
  virtual void UseGpu(const std::function<void()>& select) = 0;

  // Starts a reduce-scatter's transfers, which bring this rank's slice of every
  // other rank R to terms + R * slice.
  virtual Transfer StartScatter(std::span<const float> values, int64_t slice,
                                float* terms) = 0;
  // Starts an all-gather, which overwrites every other slice with its owner's.
  virtual Transfer StartGather(std::span<float> values, int64_t slice) = 0;

  [[nodiscard]] virtual bool IsDone(Transfer transfer) = 0;
  // Waits for `transfer`. Can end as a wait of the job's Transport does, by
  // Interrupted or RunError.
  virtual void Wait(Transfer transfer) = 0;
};

}  // namespace singa

#endif  // SINGA_COMM_RANK_COLLECTIVE_H_
