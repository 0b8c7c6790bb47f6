// What report.html says of a job before it has run.

#ifndef SINGA_TRAIN_RECORD_RUN_DESCRIPTION_H_
#define SINGA_TRAIN_RECORD_RUN_DESCRIPTION_H_

#include <string>
#include <vector>

#include "report/page.h"
#include "train/plan/run_plan.h"

namespace singa {

// `plan` is that of one worker with the whole net.
RunDescription DescribeRun(const Job& job, const RunPlan& plan);

// The class names of the labels that `layer` reads, if the data has any.
std::vector<std::string> ClassNamesOf(const PhasePlan& plan,
                                      const std::string& layer);

}  // namespace singa

#endif  // SINGA_TRAIN_RECORD_RUN_DESCRIPTION_H_
