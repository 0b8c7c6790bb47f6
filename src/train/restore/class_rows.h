// Fine-tuning on other classes: each output keeps the row of its class name.

#ifndef SINGA_TRAIN_RESTORE_CLASS_ROWS_H_
#define SINGA_TRAIN_RESTORE_CLASS_ROWS_H_

#include <functional>
#include <optional>
#include <vector>

#include "optim/initializer.h"
#include "train/plan/run_plan.h"
#include "train/restore/starting_point.h"
#include "train/support/log.h"

namespace singa {

// The first values of parameter number `param`, if it scores named classes and
// a new run takes it from a model that has others, or another order. New
// classes get the values of `initializer`. Throws InputError.
std::optional<std::vector<float>> RowsByClassName(
    const Job& job, const RunPlan& plan, int param, const StartingPoint& start,
    const std::function<Initializer()>& initializer, Log& log);

}  // namespace singa

#endif  // SINGA_TRAIN_RESTORE_CLASS_ROWS_H_
