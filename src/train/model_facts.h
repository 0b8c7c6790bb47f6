// Finds the facts with which a model's data is to be read.

#ifndef SINGA_TRAIN_MODEL_FACTS_H_
#define SINGA_TRAIN_MODEL_FACTS_H_

#include "config/job.h"
#include "data/data_facts.h"
#include "train/starting_point.h"

namespace singa {

// What the files of `start` hold, which may be nothing.
DataFacts StoredFacts(const StartingPoint& start);

// For a model that has none. Reads the training data. Throws InputError.
DataFacts FactsOfTrainingData(const Job& job);

// Those of a trained model. If it has none, but the job takes statistics or
// a width from its training data, that data is read. Throws InputError.
DataFacts FactsOfModel(const Job& job, const StartingPoint& model);

// Those for `layer`, an input layer of the net of `phase`: its namesake's, or
// if the net and the facts have one input each, that one's. May be null.
const InputFacts* FindFacts(const Job& job, Phase phase,
                            const LayerProto& layer, const DataFacts& facts);

}  // namespace singa

#endif  // SINGA_TRAIN_MODEL_FACTS_H_
