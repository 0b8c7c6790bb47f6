// Warnings about nets that run, but are unlikely to do what was meant.

#ifndef SINGA_TRAIN_PLAN_PLAN_WARNINGS_H_
#define SINGA_TRAIN_PLAN_PLAN_WARNINGS_H_

#include "config/job.h"
#include "train/plan/run_plan.h"
#include "train/support/log.h"

namespace singa {

// Logs each warning once, however many nets it holds for.
void WarnAboutPlan(const Job& job, const RunPlan& plan, Log& log);

// Says where the workers of a group cannot share the training as asked.
void WarnAboutSplit(const Job& job, const RunPlan& plan,
                    const Topology& topology, Log& log);

// Says where the job will not get what it may expect of its GPUs.
void WarnAboutGpus(const Job& job, const Topology& topology, Log& log);

}  // namespace singa

#endif  // SINGA_TRAIN_PLAN_PLAN_WARNINGS_H_
