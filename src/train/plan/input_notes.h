// Tells the user what was taken from the training data, and what looks wrong.

#ifndef SINGA_TRAIN_PLAN_INPUT_NOTES_H_
#define SINGA_TRAIN_PLAN_INPUT_NOTES_H_

#include "config/job.h"
#include "train/plan/run_plan.h"
#include "train/support/log.h"

namespace singa {

// The samples, the hold-out and the labels of `loader`, in one line.
std::string DescribeInput(const DataLoader& loader);

// Logs what the inputs hold, but says nothing of an input whose job has decided
// everything.
void LogInputs(const Job& job, const PhasePlan& train, Log& log);

}  // namespace singa

#endif  // SINGA_TRAIN_PLAN_INPUT_NOTES_H_
