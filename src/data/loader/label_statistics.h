// What losses and metrics need to know of an input's labels.

#ifndef SINGA_DATA_LOADER_LABEL_STATISTICS_H_
#define SINGA_DATA_LOADER_LABEL_STATISTICS_H_

#include "data/loader/sample_source.h"

namespace singa {

// Gives the metadata of `source`, which is the data of `layer`, its
// label_shares and positive_class where the model has none. Throws InputError
// if a kSigmoidLoss would get a target outside 0 to 1.
void InspectLabels(const Job& job, const LayerProto& layer,
                   const LoaderRequest& request, SampleSource& source);

}  // namespace singa

#endif  // SINGA_DATA_LOADER_LABEL_STATISTICS_H_
