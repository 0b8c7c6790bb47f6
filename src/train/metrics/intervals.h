// At which steps a job's periodic actions are due.

#ifndef SINGA_TRAIN_METRICS_INTERVALS_H_
#define SINGA_TRAIN_METRICS_INTERVALS_H_

#include <algorithm>
#include <cstdint>

#include "base/shape.h"
#include "proto/job.pb.h"

namespace singa {

class Intervals {
 public:
  explicit Intervals(const JobProto& job) : job_(job) {}

  // Checkpoints, validations and tests come before the training of `step`, in
  // this order.
  [[nodiscard]] bool Checkpoints(int64_t step) const {
    return IsDue(step, job_.checkpoint_after(), job_.checkpoint_freq());
  }
  [[nodiscard]] bool Validates(int64_t step) const {
    return step != job_.train_steps() && WouldValidate(step);
  }
  [[nodiscard]] bool Tests(int64_t step) const {
    return step == job_.train_steps() ||
           IsDue(step, job_.test_after(), job_.test_freq());
  }
  // Whether a run with more steps validates at `step`.
  [[nodiscard]] bool WouldValidate(int64_t step) const {
    return IsDue(step, job_.validate_after(), job_.validate_freq());
  }
  // How many validations, or tests, are due before `step`.
  [[nodiscard]] int64_t EvaluationsBefore(Phase phase, int64_t step) const {
    const int64_t after =
        phase == kTest ? job_.test_after() : job_.validate_after();
    return CeilDiv(std::max<int64_t>(step - after, 0),
                   phase == kTest ? job_.test_freq() : job_.validate_freq());
  }

  // Whether metrics are displayed after the training of `step`.
  [[nodiscard]] bool Displays(int64_t step) const {
    return IsDue(step, job_.disp_after(), job_.disp_freq());
  }

 private:
  static bool IsDue(int64_t step, int64_t after, int64_t period) {
    return period > 0 && step >= after && (step - after) % period == 0;
  }

  const JobProto& job_;
};

}  // namespace singa

#endif  // SINGA_TRAIN_METRICS_INTERVALS_H_
