// The net of one phase, fed from its place in the data.

#ifndef SINGA_TRAIN_PHASE_RUNNER_H_
#define SINGA_TRAIN_PHASE_RUNNER_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "model/training_state.h"
#include "net/net.h"
#include "train/report.h"
#include "train/run_plan.h"
#include "train/stop_signal.h"

namespace singa {

// The place moves only in Advance, so that work which is cut short leaves no
// trace in a checkpoint.
class PhaseRunner {
 public:
  // All four must outlive this.
  PhaseRunner(const PhasePlan& plan, ParamStore& params, Device& device,
              Collective& group);

  [[nodiscard]] const PhasePlan& plan() const { return plan_; }
  [[nodiscard]] Net& net() { return net_; }

  // Gives the net the batch that is `ahead` batches past the place, and
  // returns how many of its samples are real.
  int64_t LoadBatch(int64_t ahead);
  // Runs PhasePlan::batches batches. Gives nothing if `stop` cut that short.
  std::optional<Report> Evaluate(int64_t step, const StopSignal& stop);
  // Moves the place past one step or one evaluation.
  void Advance();

  // The means since the last report.
  Report TakeReport(int64_t step);
  // The name of a layer whose loss since the last report is not finite, or
  // null.
  [[nodiscard]] const std::string* DivergedLayer() const;

  // The place and, for training, the metrics since the last report.
  void SaveTo(GroupState& state) const;
  void RestoreFrom(const GroupState& state);

 private:
  const PhasePlan& plan_;
  Net net_;
  std::vector<int64_t> positions_;  // By PhasePlan::feeds.
};

}  // namespace singa

#endif  // SINGA_TRAIN_PHASE_RUNNER_H_
