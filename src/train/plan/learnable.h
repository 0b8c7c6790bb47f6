// Refuses nets that would run, but could not learn from their input.

#ifndef SINGA_TRAIN_PLAN_LEARNABLE_H_
#define SINGA_TRAIN_PLAN_LEARNABLE_H_

#include "config/job.h"
#include "train/plan/run_plan.h"

namespace singa {

// Throws an InputError with the remedy.
void RequireLearnable(const Job& job, const PhasePlan& train);

}  // namespace singa

#endif  // SINGA_TRAIN_PLAN_LEARNABLE_H_
