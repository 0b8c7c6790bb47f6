// -convert and -mean: data to a kvfile and a mean file, with or without a job.

#ifndef SINGA_CLI_CONVERT_H_
#define SINGA_CLI_CONVERT_H_

#include <string>

#include "train/support/log.h"
#include "train/support/run_options.h"
#include "train/support/stop_signal.h"

namespace singa {

// The paths of a conversion. Any of them may be empty.
struct ConvertRequest {
  std::string input;  // If empty, the job's training data.
  std::string output;
  std::string mean;
};

// Converts the data. Of `options` it takes the job, if there is one, and the
// override, which otherwise holds the fields of a store_conf. Returns 0, or the
// signal that stopped it. Throws InputError and RunError, and has then changed
// no file.
int RunConvert(const ConvertRequest& request, const RunOptions& options,
               Log& log, StopSignal& stop);

}  // namespace singa

#endif  // SINGA_CLI_CONVERT_H_
