// How `standardize` scales what a regression is to predict.

#ifndef SINGA_DATA_LOADER_TARGET_SCALING_H_
#define SINGA_DATA_LOADER_TARGET_SCALING_H_

#include "config/job.h"
#include "data/dataset/scaling.h"

namespace singa {

// The `measured` scaling of the targets of `input`, changed so that they stay
// in reach of an activation that ends the net. Throws InputError if they lie
// outside it anyway.
Scaling ScalingInReach(const Job& job, const LayerProto& input,
                       Scaling measured);

}  // namespace singa

#endif  // SINGA_DATA_LOADER_TARGET_SCALING_H_
