// The learning rate as a pure function of the step. docs/training.md has the
// formulas.

#ifndef SINGA_OPTIM_SCHEDULE_H_
#define SINGA_OPTIM_SCHEDULE_H_

#include <cstdint>
#include <functional>

#include "config/job.h"

namespace singa {

class Schedule {
 public:
  // Reads updater.learning_rate. Throws InputError. `job` must outlive the
  // schedule.
  explicit Schedule(const Job& job);

  [[nodiscard]] float Rate(int64_t step) const;

 private:
  [[nodiscard]] double RateWithoutWarmup(int64_t step) const;

  const LRGenProto& conf_;
  int64_t end_;  // The step at which a line or a cosine ends.
  // The UserSchedule, unless the schedule is built in.
  const std::function<double(const LRGenProto&, int64_t)>* user_ = nullptr;
};

}  // namespace singa

#endif  // SINGA_OPTIM_SCHEDULE_H_
