// The state and the momentum of the outer step of local steps.

#ifndef SINGA_OPTIM_OUTER_STEP_H_
#define SINGA_OPTIM_OUTER_STEP_H_

#include <cstdint>

#include "optim/schedule.h"

namespace singa {

// The slot of the outer weights, after the weights, h and v. The next one has
// their momentum.
inline constexpr int kOuterSlot = 3;

// The factor on the outer momentum, in a round whose changes end at `step`.
float OuterMomentum(const JobProto& job, const Schedule& schedule,
                    int64_t step);

}  // namespace singa

#endif  // SINGA_OPTIM_OUTER_STEP_H_
