// The learning rate as a pure function of the step. docs/training.md has the
// formulas.

#ifndef SINGA_OPTIM_SCHEDULE_H_
#define SINGA_OPTIM_SCHEDULE_H_

#include <cstdint>

#include "config/job.h"
#include "singa/optimizer.h"

namespace singa {

class Schedule {
 public:
  // Reads updater.learning_rate. Throws InputError. `job` must outlive this.
  explicit Schedule(const Job& job);

  [[nodiscard]] float Rate(int64_t step) const;

 private:
  [[nodiscard]] double RateWithoutWarmup(int64_t step) const;

  const LRGenProto& conf_;
  int64_t cosine_end_;
  const UserSchedule* user_ = nullptr;
};

}  // namespace singa

#endif  // SINGA_OPTIM_SCHEDULE_H_
