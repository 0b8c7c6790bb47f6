// All that resuming needs, apart from the arrays.

#ifndef SINGA_MODEL_TRAINING_STATE_H_
#define SINGA_MODEL_TRAINING_STATE_H_

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace singa {

// The terms of a training metric that have not been reported yet.
struct PendingMetric {
  bool operator==(const PendingMetric&) const = default;

  std::string layer;
  std::string name;
  double sum = 0;
  int64_t count = 0;
};

// Samples read so far, by input layer.
using FeedPositions = std::map<std::string, int64_t>;

// Where one worker group stands.
struct GroupState {
  bool operator==(const GroupState&) const = default;

  int64_t step = 0;  // The next one to train. Its tests have not run either.
  std::map<std::string, FeedPositions> positions;  // By phase, such as "train".
  std::vector<PendingMetric> metrics;
};

struct TrainingState {
  bool operator==(const TrainingState&) const = default;

  std::string updater;             // Its type, such as "kSGD".
  int64_t updates = 0;             // How many the optimiser state has seen.
  std::vector<GroupState> groups;  // At least one.
};

// To and from JSON. Decoding gives nothing for text that is not a state.
std::string EncodeTrainingState(const TrainingState& state);
std::optional<TrainingState> DecodeTrainingState(const std::string& text);

}  // namespace singa

#endif  // SINGA_MODEL_TRAINING_STATE_H_
