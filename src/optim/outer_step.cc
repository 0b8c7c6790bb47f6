#include "optim/outer_step.h"

#include <algorithm>

#include "proto/job.pb.h"

namespace singa {

float OuterMomentum(const JobProto& job, const Schedule& schedule,
                    int64_t step) {
  const ClusterProto& cluster = job.cluster();
  const auto period = static_cast<float>(cluster.local_steps());
  float momentum = cluster.outer_momentum();
  if (!cluster.has_outer_momentum()) {
    // The momentum remembers no more than a thirtieth of the job, and short
    // periods diverge unless it is lower still.
    const float rounds =
        static_cast<float>(std::max(job.train_steps(), 1)) / period;
    momentum = std::min(std::clamp(1 - 30 / rounds, 0.6F, momentum),
                        momentum * period / 20);
  }
  // Earlier changes were made at a higher rate, and would undo its decay.
  const float before =
      schedule.Rate(std::max<int64_t>(step - cluster.local_steps(), 0));
  const float now = schedule.Rate(step);
  return now < before ? momentum * now / before : momentum;
}

}  // namespace singa
