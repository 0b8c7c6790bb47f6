// One process of a job that has several workers, or separate parameter servers.

#ifndef SINGA_TRAIN_DISTRIBUTED_RANK_H_
#define SINGA_TRAIN_DISTRIBUTED_RANK_H_

#include "cluster/membership.h"
#include "config/job.h"
#include "train/support/log.h"
#include "train/support/run_options.h"
#include "train/support/stop_signal.h"

namespace singa {

// Runs this rank. Returns 0, or the signal that stopped the job. An error on
// any rank is thrown on all. Only rank 0 loads and saves the model; others may
// hold copies.
int RunRank(Job& job, const RunOptions& options, Membership& membership,
            Log& log, StopSignal& stop);

}  // namespace singa

#endif  // SINGA_TRAIN_DISTRIBUTED_RANK_H_
