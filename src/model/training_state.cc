#include "model/training_state.h"

#include <algorithm>
#include <nlohmann/json.hpp>

namespace singa {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(PendingMetric, layer, name, sum, count)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(GroupState, step, positions, metrics)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(TrainingState, updater, updates, groups)

namespace {

// Leaves room to count on without overflow.
bool IsCount(int64_t number) { return number >= 0 && number < INT64_MAX / 2; }

bool IsSound(const GroupState& group) {
  for (const auto& [phase, positions] : group.positions) {
    for (const auto& [layer, position] : positions) {
      if (!IsCount(position)) return false;
    }
  }
  for (const PendingMetric& metric : group.metrics) {
    if (!IsCount(metric.count)) return false;
  }
  return IsCount(group.step);
}

}  // namespace

std::string EncodeTrainingState(const TrainingState& state) {
  return nlohmann::json(state).dump();
}

std::optional<TrainingState> DecodeTrainingState(const std::string& text) {
  try {
    auto state = nlohmann::json::parse(text).get<TrainingState>();
    if (!IsCount(state.updates) || state.groups.empty() ||
        !std::all_of(state.groups.begin(), state.groups.end(), IsSound)) {
      return std::nullopt;
    }
    return state;
  } catch (const nlohmann::json::exception&) {
    return std::nullopt;
  }
}

}  // namespace singa
