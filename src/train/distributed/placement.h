// The log lines that say where processes and workers run.

#ifndef SINGA_TRAIN_DISTRIBUTED_PLACEMENT_H_
#define SINGA_TRAIN_DISTRIBUTED_PLACEMENT_H_

#include <string_view>

#include "exchange/node_map.h"
#include "train/support/log.h"

namespace singa {

void LogProcess(int rank, std::string_view address, Log& log);
void LogWorkerStart(MemberId worker, std::string_view device, Log& log);
void LogWorkerStop(MemberId worker, Log& log);

}  // namespace singa

#endif  // SINGA_TRAIN_DISTRIBUTED_PLACEMENT_H_
