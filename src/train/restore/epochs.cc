#include "train/restore/epochs.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "proto/job.pb.h"

namespace singa {
namespace {

int64_t SamplesRead(const GroupState& group, const std::string& input) {
  const auto train = group.positions.find(PhaseName(kTrain));
  return train != group.positions.end() && train->second.contains(input)
             ? train->second.at(input)
             : 0;
}

}  // namespace

EpochSteps CountEpochSteps(const Job& job, const PhasePlan& train,
                           const TrainingState& start) {
  const JobProto& conf = job.proto();
  if (!conf.has_epochs()) return {};
  if (train.loaders.empty()) {
    throw job.Error(conf, "epochs",
                    "the train net has no built-in input layer, so an epoch "
                    "has no known end; write a number of batches as "
                    "train_steps in place of epochs");
  }
  constexpr int32_t kMostSteps = std::numeric_limits<int32_t>::max();
  const GroupState& first = start.groups.front();
  double end = 0;
  int64_t per_epoch = 1;
  for (size_t i = 0; i < train.loaders.size(); ++i) {
    const DataLoader& loader = *train.loaders[i];
    const int64_t per_step =
        loader.batch_size() * conf.cluster().nworker_groups();
    const double left =
        std::round(conf.epochs() * static_cast<double>(loader.samples())) -
        static_cast<double>(
            SamplesRead(first, train.net.inputs[i].conf->name()));
    end = std::max(end, static_cast<double>(first.step) +
                            std::ceil(left / static_cast<double>(per_step)));
    per_epoch = std::max(per_epoch, CeilDiv(loader.samples(), per_step));
  }
  if (end > kMostSteps) {
    throw job.Error(
        conf, "epochs",
        fmt::format("{:g} epochs are {:.3g} steps, but a run has at most {}; "
                    "write fewer, or a larger batchsize",
                    conf.epochs(), end, kMostSteps));
  }
  return {static_cast<int32_t>(end),
          static_cast<int32_t>(std::min<int64_t>(per_epoch, kMostSteps))};
}

}  // namespace singa
