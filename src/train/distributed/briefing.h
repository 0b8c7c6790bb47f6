// What rank 0 tells the other ranks about the net and the data, so that one
// with only servers needs neither.

#ifndef SINGA_TRAIN_DISTRIBUTED_BRIEFING_H_
#define SINGA_TRAIN_DISTRIBUTED_BRIEFING_H_

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "exchange/chunks.h"
#include "exchange/mailbox.h"
#include "train/plan/run_plan.h"

namespace singa {

struct Briefing {
  // `whole` is the plan of one worker with the whole batch.
  static Briefing Of(const RunPlan& whole, const Topology& topology);
  static Briefing Receive(Mailbox& mailbox);

  void SendTo(int rank, Mailbox& mailbox) const;
  // Throws InputError unless the two come from the same data.
  void RequireSameData(const Briefing& own, const std::string& own_name) const;

  int workers = 1;      // Those of each group that have work: the first ones.
  int64_t updates = 0;  // That the model has had.
  std::vector<TrainedArray> arrays;
  std::string data;  // A line for each input layer.
  DataFacts facts;
};

// Gives nothing unless `bytes` are arrays as TrainedArrays lays them out for a
// group of `workers`.
std::optional<std::vector<TrainedArray>> ReadTrainedArrays(
    std::span<const std::byte> bytes, int workers);

}  // namespace singa

#endif  // SINGA_TRAIN_DISTRIBUTED_BRIEFING_H_
