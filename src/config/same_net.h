// Compares the net of a job with the one that a model was trained with.

#ifndef SINGA_CONFIG_SAME_NET_H_
#define SINGA_CONFIG_SAME_NET_H_

#include <string>

#include "config/job.h"

namespace singa {

// Throws InputError if a layer computes something else than its namesake in
// `trained_job`, which is the Job::Text of the model at `model_path`. Layers
// may be added, left out, and renamed. Sizes are left to the parameters'
// shapes.
void RequireSameNet(const Job& job, const std::string& trained_job,
                    const std::string& model_path);

}  // namespace singa

#endif  // SINGA_CONFIG_SAME_NET_H_
