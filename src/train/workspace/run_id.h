// Tells a run's files from those that other runs have left on other hosts.
//
// A run begins with a start without -resume. Its ID is greater than that of any
// run before it. It is in a file of its own, since equal jobs write equal
// checkpoints.

#ifndef SINGA_TRAIN_WORKSPACE_RUN_ID_H_
#define SINGA_TRAIN_WORKSPACE_RUN_ID_H_

#include <cstdint>

#include "train/support/log.h"
#include "train/workspace/workspace.h"

namespace singa {

// The ID of the run that has last used `workspace`, or 0.
int64_t ReadRunId(const Workspace& workspace);

// A new run ID: the time, or just past `latest` if some clock has put that
// later.
int64_t NewRunId(int64_t latest);

// Says that the files in `workspace` are those of `run`. Throws RunError.
void WriteRunId(Workspace& workspace, int64_t run);
// Moves the files in `workspace` aside, then calls WriteRunId.
void StartAfresh(Workspace& workspace, int64_t run, Log& log);

}  // namespace singa

#endif  // SINGA_TRAIN_WORKSPACE_RUN_ID_H_
