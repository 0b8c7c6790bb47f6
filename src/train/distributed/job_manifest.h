// What rank 0 tells the other ranks about the net and the data, so that one
// with only parameter servers needs neither.

#ifndef SINGA_TRAIN_DISTRIBUTED_JOB_MANIFEST_H_
#define SINGA_TRAIN_DISTRIBUTED_JOB_MANIFEST_H_

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "exchange/buckets.h"
#include "exchange/mailbox.h"
#include "model/model_structure.h"
#include "train/plan/run_plan.h"

namespace singa {

struct JobManifest {
  // `whole` is the plan of one worker with the whole batch.
  static JobManifest Of(const RunPlan& whole, const Topology& topology);
  static JobManifest Receive(Mailbox& mailbox);
  // Gives nothing unless `bytes` are a wire::JobManifest that fits groups of
  // `group_size` workers.
  static std::optional<JobManifest> Decode(std::string_view bytes,
                                           int group_size);

  [[nodiscard]] std::string Encode() const;
  void SendTo(int rank, Mailbox& mailbox) const;
  // Throws InputError unless this manifest and `own` come from the same data.
  void RequireSameData(const JobManifest& own,
                       const std::string& own_name) const;
  // Gives `table`, of a plan of the same job, the formats that rank 0 has
  // chosen.
  void SetFormats(ParamTable& table) const;

  int workers = 1;  // How many workers of each group have work: the first ones.
  int64_t updates = 0;  // The updates that the model has had.
  std::vector<TrainedArray> arrays;
  std::string data;  // A line for each input layer.
  DatasetMetadata metadata;
  EpochSteps epoch_steps{};
  ModelStructures structures{};
  std::string formats{};  // Each parameter's WeightFormat, as a byte.
};

}  // namespace singa

#endif  // SINGA_TRAIN_DISTRIBUTED_JOB_MANIFEST_H_
