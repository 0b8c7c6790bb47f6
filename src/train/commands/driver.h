// Takes a job from its file to its end.

#ifndef SINGA_TRAIN_COMMANDS_DRIVER_H_
#define SINGA_TRAIN_COMMANDS_DRIVER_H_

#include "train/support/log.h"
#include "train/support/run_options.h"
#include "train/support/stop_signal.h"

namespace singa {

// Runs the job. Returns 0, or the signal that stopped the run early. Throws
// InputError, before it has changed any file, and RunError. It may fork: see
// Launch.
int RunJob(const RunOptions& options, Log& log, StopSignal& stop);

}  // namespace singa

#endif  // SINGA_TRAIN_COMMANDS_DRIVER_H_
