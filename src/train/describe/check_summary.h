// What -check prints.

#ifndef SINGA_TRAIN_DESCRIBE_CHECK_SUMMARY_H_
#define SINGA_TRAIN_DESCRIBE_CHECK_SUMMARY_H_

#include <string>

#include "train/plan/memory_need.h"

namespace singa {

struct RunSummary {
  // Tables of the layers and parameters, then memory, placement and traffic.
  std::string text;
  MemoryNeeds memory;  // What rank 0 needs.
};

// `plan` is that of one worker with the whole batch. `devices` are those of
// rank 0.
RunSummary SummarizeRun(const Job& job, const Topology& topology,
                        const RunPlan& plan, const Devices& devices);

}  // namespace singa

#endif  // SINGA_TRAIN_DESCRIBE_CHECK_SUMMARY_H_
