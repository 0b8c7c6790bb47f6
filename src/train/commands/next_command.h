// The last lines of a training on a terminal.

#ifndef SINGA_TRAIN_COMMANDS_NEXT_COMMAND_H_
#define SINGA_TRAIN_COMMANDS_NEXT_COMMAND_H_

#include "config/job.h"
#include "train/support/log.h"
#include "train/support/run_options.h"

namespace singa {

// Names the model that `job` has left in its workspace, and a command that uses
// it and can be pasted into a shell. Does nothing unless `log` is on a
// terminal.
void ShowNextCommand(const Job& job, const RunOptions& options, Log& log);

}  // namespace singa

#endif  // SINGA_TRAIN_COMMANDS_NEXT_COMMAND_H_
