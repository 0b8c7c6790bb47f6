// Where the batches of an output layer go.

#ifndef SINGA_TRAIN_PLAN_OUTPUT_SINK_H_
#define SINGA_TRAIN_PLAN_OUTPUT_SINK_H_

#include <optional>
#include <span>

#include "data/loader/vocabulary.h"
#include "data/records/sample_writer.h"
#include "train/plan/run_plan.h"
#include "train/support/log.h"

namespace singa {

// A file, or for kCharRNNOutput standard output. One thread may use it.
class OutputSink {
 public:
  // Touches no file. Throws InputError. `job` must outlive this.
  OutputSink(const Job& job, const LayerProto& layer,
             const DatasetMetadata& metadata, bool resumed);

  // Null for standard output.
  [[nodiscard]] SampleWriter* file() { return file_ ? &*file_ : nullptr; }

  // Writes rows of `width` values, with a label each or none. Throws RunError.
  void Write(std::span<const float> values, int64_t width,
             std::span<const int32_t> labels);

 private:
  const LayerProto& layer_;
  std::optional<SampleWriter> file_;
  std::optional<Vocabulary> vocabulary_;
};

// Fills PhasePlan::sinks, with one for a layer whatever nets it is in.
void OpenSinks(const Job& job, bool resumed, RunPlan& plan, Log& log);

// Writes to standard output at once. Throws RunError.
void PrintText(std::string_view text);

}  // namespace singa

#endif  // SINGA_TRAIN_PLAN_OUTPUT_SINK_H_
