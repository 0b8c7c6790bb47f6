// Finds the dataset metadata of a job's input layers.

#ifndef SINGA_TRAIN_PLAN_LAYER_FACTS_H_
#define SINGA_TRAIN_PLAN_LAYER_FACTS_H_

#include "config/job.h"
#include "data/dataset/data_facts.h"

namespace singa {

// For a model that has none. Reads the training data. Throws InputError.
DataFacts FactsOfTrainingData(const Job& job);

// Those for `layer`, an input layer of the net of `phase`: its namesake's, or
// if the net and the facts have one input each, that one's. May be null.
const InputFacts* FindFacts(const Job& job, Phase phase,
                            const LayerProto& layer, const DataFacts& facts);

}  // namespace singa

#endif  // SINGA_TRAIN_PLAN_LAYER_FACTS_H_
