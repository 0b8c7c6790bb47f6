// Where workers run, and the log lines that say so.

#ifndef SINGA_TRAIN_PLACEMENT_H_
#define SINGA_TRAIN_PLACEMENT_H_

#include <string_view>

#include "config/job.h"
#include "exchange/node_map.h"
#include "train/log.h"

namespace singa {

// What `threads` comes to for each of the `workers` of a process, when the
// machine has `processes` such processes.
int ThreadsPerWorker(const JobProto& job, int processes = 1, int workers = 1);

void LogProcess(int rank, std::string_view address, Log& log);
void LogWorkerStart(MemberId worker, std::string_view device, Log& log);
void LogWorkerStop(MemberId worker, Log& log);

}  // namespace singa

#endif  // SINGA_TRAIN_PLACEMENT_H_
