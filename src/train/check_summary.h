// What -check prints.

#ifndef SINGA_TRAIN_CHECK_SUMMARY_H_
#define SINGA_TRAIN_CHECK_SUMMARY_H_

#include <string>

#include "tensor/device.h"
#include "train/run_plan.h"

namespace singa {

// Tables of the layers and parameters, then memory, placement and traffic.
std::string DescribeRun(const RunPlan& plan, const MemoryNeed& memory,
                        const Device& device);

}  // namespace singa

#endif  // SINGA_TRAIN_CHECK_SUMMARY_H_
