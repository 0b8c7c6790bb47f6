// A split net in Graphviz's DOT language.

#ifndef SINGA_TRAIN_DESCRIBE_NET_PICTURE_H_
#define SINGA_TRAIN_DESCRIBE_NET_PICTURE_H_

#include <string>

#include "train/plan/run_plan.h"

namespace singa {

// Draws a box for each worker's part of each layer, and an arrow for each value
// that one reads. Arrows between workers are dashed. `plan` has the whole net.
std::string DrawNet(const PhasePlan& plan);

}  // namespace singa

#endif  // SINGA_TRAIN_DESCRIBE_NET_PICTURE_H_
