#include "train/plan/layer_facts.h"

#include <fmt/format.h>

#include <algorithm>

#include "data/loader/feed.h"
#include "net/plan.h"

namespace singa {

DataFacts FactsOfTrainingData(const Job& job) try {
  DataFacts facts;
  for (const LayerProto& layer : job.proto().neuralnet().layer()) {
    if (!IsFeedLayer(layer) || !InPhase(layer, kTrain)) continue;
    const std::unique_ptr<Feed> feed = Feed::Open(job, layer);
    if (const InputFacts* own = feed->facts()) facts[layer.name()] = *own;
  }
  return facts;
} catch (const InputError& error) {
  throw InputError(
      fmt::format("the model holds no statistics or classes, so they must come "
                  "from the training data, but: {}",
                  error.what()));
}

const InputFacts* FindFacts(const Job& job, Phase phase,
                            const LayerProto& layer, const DataFacts& facts) {
  if (const auto found = facts.find(layer.name()); found != facts.end())
    return &found->second;
  const auto& layers = job.proto().neuralnet().layer();
  const auto inputs =
      std::count_if(layers.begin(), layers.end(), [&](const LayerProto& other) {
        return IsFeedLayer(other) && InPhase(other, phase);
      });
  return inputs == 1 && facts.size() == 1 ? &facts.begin()->second : nullptr;
}

}  // namespace singa
