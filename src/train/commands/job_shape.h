// A job's processes, as a supervisor is to start them.

#ifndef SINGA_TRAIN_COMMANDS_JOB_SHAPE_H_
#define SINGA_TRAIN_COMMANDS_JOB_SHAPE_H_

#include "cluster/placement.h"
#include "config/job.h"
#include "config/topology.h"

namespace singa {

JobShape ShapeOf(const Topology& topology);
// The shape under singa-run.sh, whose hostfile has `lines`. An elastic job of
// several groups is given the size that it may grow to. Throws InputError.
JobShape ShapeOnHosts(Job& job, int lines);

}  // namespace singa

#endif  // SINGA_TRAIN_COMMANDS_JOB_SHAPE_H_
