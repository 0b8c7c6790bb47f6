// Turns a job's `epochs` into steps, once the size of its data is known.

#ifndef SINGA_TRAIN_RESTORE_EPOCHS_H_
#define SINGA_TRAIN_RESTORE_EPOCHS_H_

#include "config/job.h"
#include "model/training_state.h"
#include "train/plan/run_plan.h"

namespace singa {

// The fewest steps in which the groups of `start` together read each input of
// `train` as often as the job asks. Samples that were read before `start`
// count, whatever the batch size and the groups were then. Gives EpochSteps()
// for a job without `epochs`. Throws InputError.
EpochSteps CountEpochSteps(const Job& job, const PhasePlan& train,
                           const TrainingState& start);

}  // namespace singa

#endif  // SINGA_TRAIN_RESTORE_EPOCHS_H_
