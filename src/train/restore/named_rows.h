// Fine-tuning on other classes, targets or bytes: each keeps its own row.

#ifndef SINGA_TRAIN_RESTORE_NAMED_ROWS_H_
#define SINGA_TRAIN_RESTORE_NAMED_ROWS_H_

#include <functional>
#include <optional>
#include <vector>

#include "optim/initializer.h"
#include "train/plan/run_plan.h"
#include "train/restore/starting_point.h"
#include "train/support/log.h"

namespace singa {

// The first values of parameter number `param`, if its rows have names and a
// new run takes it from a model that has others, or another order. New rows get
// the values of `initializer`. Throws InputError.
std::optional<std::vector<float>> RowsByName(
    const Job& job, const RunPlan& plan, int param, const StartingPoint& start,
    const std::function<Initializer()>& initializer, Log& log);

}  // namespace singa

#endif  // SINGA_TRAIN_RESTORE_NAMED_ROWS_H_
