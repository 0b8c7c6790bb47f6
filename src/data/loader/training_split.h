// Divides the samples of an input layer between training and its hold-out.

#ifndef SINGA_DATA_LOADER_TRAINING_SPLIT_H_
#define SINGA_DATA_LOADER_TRAINING_SPLIT_H_

#include <span>

#include "config/job.h"
#include "data/dataset/data_set.h"
#include "data/dataset/subset.h"

namespace singa {

// The samples that training keeps. `sets` are the data of `layer`, then of the
// inputs that are read in step with it. `model` is the metadata of the model
// that training goes on from, or null, and `is_new_run` if that is only a
// start. Sets the hold-out rule of `metadata`, whose digest must be that of the
// data. Throws InputError if the model may have trained on a sample that is
// held out.
Subset SplitForTraining(const Job& job, const LayerProto& layer,
                        std::span<const DataSet* const> sets,
                        const InputMetadata* model, bool is_new_run,
                        InputMetadata& metadata);

}  // namespace singa

#endif  // SINGA_DATA_LOADER_TRAINING_SPLIT_H_
