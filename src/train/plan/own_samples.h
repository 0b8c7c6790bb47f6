// Refuses a validation or test that would measure what the model has trained
// on.

#ifndef SINGA_TRAIN_PLAN_OWN_SAMPLES_H_
#define SINGA_TRAIN_PLAN_OWN_SAMPLES_H_

#include "config/job.h"
#include "train/plan/run_plan.h"

namespace singa {

// `plan` is a validation or test net of `run`. Throws InputError if all its
// inputs give training samples. Other files are taken as they are.
void RefuseTrainingSamples(const Job& job, const RunPlan& run,
                           const PhasePlan& plan);

}  // namespace singa

#endif  // SINGA_TRAIN_PLAN_OWN_SAMPLES_H_
