// Brings the newest checkpoint of a run to rank 0, from whichever rank has it.

#ifndef SINGA_TRAIN_MIRROR_NEWEST_COPY_H_
#define SINGA_TRAIN_MIRROR_NEWEST_COPY_H_

#include <vector>

#include "train/mirror/copy_link.h"
#include "train/support/log.h"
#include "train/workspace/workspace.h"

namespace singa {

// `holdings` are by rank. Afterwards `workspace` has the newest whole
// checkpoint of the latest run, if that has any, with its metrics and best
// model, and no checkpoint of another run. Throws InputError if all copies are
// damaged.
void FetchNewestCopy(CopyLink& link, const std::vector<Holdings>& holdings,
                     Workspace& workspace, Log& log);

}  // namespace singa

#endif  // SINGA_TRAIN_MIRROR_NEWEST_COPY_H_
