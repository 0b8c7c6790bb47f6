// Keeps the inputs of a net in step, and decides which are shuffled.

#ifndef SINGA_TRAIN_PLAN_PAIRING_H_
#define SINGA_TRAIN_PLAN_PAIRING_H_

#include "config/job.h"
#include "train/plan/run_plan.h"

namespace singa {

// Inputs whose values meet in a layer are paired: all are shuffled if one is.
// Unless `shuffle` is written, training data that is sorted by class is
// shuffled. Throws InputError for paired inputs that cannot stay in step.
void PairInputs(const Job& job, PhasePlan& plan);

}  // namespace singa

#endif  // SINGA_TRAIN_PLAN_PAIRING_H_
