// Saves a run to its workspace, and knows what it has saved.

#ifndef SINGA_TRAIN_CHECKPOINTER_H_
#define SINGA_TRAIN_CHECKPOINTER_H_

#include <cstdint>
#include <string>

#include "model/training_state.h"
#include "net/param_store.h"
#include "train/log.h"
#include "train/run_plan.h"
#include "train/starting_point.h"
#include "train/workspace.h"

namespace singa {

class Checkpointer {
 public:
  // All but `start` must outlive this.
  Checkpointer(const RunPlan& plan, const ParamStore& store,
               const StartingPoint& start, Workspace& workspace, Log& log);

  // Does nothing if this step is saved already. Throws NotFiniteError or
  // RunError, which leave the older checkpoints whole.
  void Save(const TrainingState& state);

  // A sentence for the user of a run that failed at `step`.
  [[nodiscard]] std::string WhatIsLeft(int64_t step) const;
  // The same for a training loss that is not finite at `step`. A checkpoint of
  // that very step would only repeat the failure, so it makes way for an older
  // one if there is any. Throws RunError.
  [[nodiscard]] std::string RetreatFrom(int64_t step);

 private:
  const RunPlan& plan_;
  const ParamStore& store_;
  Workspace& workspace_;
  Log& log_;
  int64_t newest_step_ = -1;
  std::string newest_;  // Its path, or empty.
};

}  // namespace singa

#endif  // SINGA_TRAIN_CHECKPOINTER_H_
