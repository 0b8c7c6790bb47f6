// Which way of training together suits the link between a job's processes.

#ifndef SINGA_TRAIN_DESCRIBE_LINK_ADVICE_H_
#define SINGA_TRAIN_DESCRIBE_LINK_ADVICE_H_

#include <string>

#include "config/job.h"
#include "config/topology.h"
#include "train/plan/run_plan.h"

namespace singa {

// Predicts the time that the job's processes take for one batch with
// synchronous, partitioned and local steps, and names the fields for the one
// that suits. `plan` is that of one worker with the whole batch. The text is
// empty unless several processes train with a built-in algorithm.
std::string AdviseOnLink(const Job& job, const Topology& topology,
                         const RunPlan& plan);

}  // namespace singa

#endif  // SINGA_TRAIN_DESCRIBE_LINK_ADVICE_H_
