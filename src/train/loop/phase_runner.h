// The net of one phase, fed from its position in the data.

#ifndef SINGA_TRAIN_LOOP_PHASE_RUNNER_H_
#define SINGA_TRAIN_LOOP_PHASE_RUNNER_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "model/training_state.h"
#include "net/exec/net.h"
#include "train/loop/batch_feed.h"
#include "train/metrics/report.h"
#include "train/metrics/scorer.h"
#include "train/plan/run_plan.h"

namespace singa {

// The position moves only in Advance, so that work which is cut short leaves no
// trace in a checkpoint.
class PhaseRunner {
 public:
  // All arguments must outlive this.
  PhaseRunner(const PhasePlan& plan, ParamStore& params, Device& device,
              Collective& group, ParamTraffic* traffic = nullptr,
              ProcessGroup* peers = nullptr);

  [[nodiscard]] const PhasePlan& plan() const { return plan_; }
  [[nodiscard]] Net& net() { return net_; }

  // The batches in one step or one evaluation.
  [[nodiscard]] int64_t batches() const;
  // Gives the net the batch that is `ahead` batches past the position.
  void LoadBatch(int64_t ahead);
  // The time that the device has spent on LoadBatch, or waiting for it.
  [[nodiscard]] double loading_seconds() const { return loading_seconds_; }
  // The tokens of the loaded batch, in the whole group and without padding.
  [[nodiscard]] int64_t tokens() const { return tokens_; }
  // Resets the net's state unless the loaded batch goes on from the last. This
  // is not part of loading, since a pause may come between, and bring the
  // stored state back.
  void BeginBatch();
  // Runs a validation or test net on the loaded batch. The job has had
  // `earlier` evaluations of this net.
  void EvaluateBatch(int64_t earlier, int64_t ahead);
  // Hands what the output layers have of the loaded batch to their sinks.
  // Throws RunError.
  void WriteOutputs(int64_t ahead);
  // Notes how much the sinks have written: a checkpoint rewinds them to that.
  void MarkOutputs();
  // Moves the position past one step or one evaluation.
  void Advance();

  // Moves the sum and the count of each metric from the net to the end of
  // `terms`, or unless `reads` adds zeros. AddTerms takes them back, summed
  // over the group.
  void TakeTerms(bool reads, std::vector<double>& terms);
  void AddTerms(std::span<const double> terms);

  // The means of the terms added since the last report.
  Report TakeReport(int64_t step);
  // Adds the scores and the confusion matrix of the batches evaluated since the
  // last call to their `report`. All workers of the group call this together.
  void AddScores(const WorkerSums& workers, Report& report);
  // The name of a layer whose loss since the last report is not finite, or
  // null.
  [[nodiscard]] const std::string* DivergedLayer() const;

  // Saves the position and, for training, the metrics since the last report.
  void SaveTo(GroupState& state) const;
  void RestoreFrom(const GroupState& state);

 private:
  [[nodiscard]] int64_t RealSamples(int64_t ahead) const;
  void LoadInput(size_t input, int64_t ahead);
  void ScorePredictions();

  const PhasePlan& plan_;
  Device& device_;
  Net net_;
  std::vector<std::optional<BatchFeed>> feeds_;  // By input, on a GPU.
  bool continues_ = false;
  int64_t tokens_ = 0;
  std::vector<int64_t> positions_;   // Group 0's, by PhasePlan::loaders.
  LoaderPositions output_bytes_;     // By output layer, as last marked.
  std::vector<MetricTotal> totals_;  // By Plan::metrics.
  std::vector<float> targets_;       // The targets of a batch, by row.
  double loading_seconds_ = 0;
  std::vector<std::unique_ptr<Scorer>> scorers_;  // By Plan::predictions.
  // Samples whose predictions the net holds and `scorers_` lack.
  int64_t unscored_samples_ = 0;
};

}  // namespace singa

#endif  // SINGA_TRAIN_LOOP_PHASE_RUNNER_H_
