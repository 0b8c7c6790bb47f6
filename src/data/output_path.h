// Whether an output layer may write the file that it names.

#ifndef SINGA_DATA_OUTPUT_PATH_H_
#define SINGA_DATA_OUTPUT_PATH_H_

#include <string>

#include "config/job.h"

namespace singa {

// The one store_conf.path of `layer`. Throws InputError unless it can be
// written and the job has no other use for it. Its folder may be missing only
// if it is the workspace. Touches nothing.
std::string CheckedOutputPath(const Job& job, const LayerProto& layer);

}  // namespace singa

#endif  // SINGA_DATA_OUTPUT_PATH_H_
