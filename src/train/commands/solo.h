// Trains a job of one worker, in the calling thread: no parameter server,
// socket or copy.

#ifndef SINGA_TRAIN_COMMANDS_SOLO_H_
#define SINGA_TRAIN_COMMANDS_SOLO_H_

#include <string>

#include "cluster/restart_context.h"
#include "config/job.h"
#include "train/restore/training_setup.h"
#include "train/support/devices.h"
#include "train/support/log.h"
#include "train/support/stop_signal.h"

namespace singa {

// Trains the job. Returns false if `stop` ended the run early. `host` is for
// the log.
bool TrainAlone(const Job& job, TrainingSetup& setup, const Devices& devices,
                const std::string& host, Log& log, StopSignal& stop,
                const RestartContext& restart_context);

}  // namespace singa

#endif  // SINGA_TRAIN_COMMANDS_SOLO_H_
