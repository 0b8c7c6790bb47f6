#include "train/restore/model_facts.h"

#include <algorithm>

#include "net/plan.h"
#include "train/plan/layer_facts.h"

namespace singa {
namespace {

bool NeedsFacts(const LayerProto& layer) {
  return layer.store_conf().standardize() ||
         layer.innerproduct_conf().num_output() == kWidthFromData;
}

}  // namespace

DataFacts StoredFacts(const StartingPoint& start) {
  DataFacts facts;
  for (const ModelFile& file : start.files) {
    for (const auto& [layer, own] : file.facts) facts[layer] = own;
  }
  return facts;
}

DataFacts FactsOfModel(const Job& job, const StartingPoint& model) {
  DataFacts facts = StoredFacts(model);
  const auto& layers = job.proto().neuralnet().layer();
  if (!facts.empty() || std::none_of(layers.begin(), layers.end(), NeedsFacts))
    return facts;
  return FactsOfTrainingData(job);
}

}  // namespace singa
