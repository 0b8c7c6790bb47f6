// Trains a job of one worker, in the calling thread: no parameter server,
// socket or copy.

#ifndef SINGA_TRAIN_COMMANDS_SOLO_H_
#define SINGA_TRAIN_COMMANDS_SOLO_H_

#include <string>

#include "cluster/membership.h"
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
                Membership& membership);

}  // namespace singa

#endif  // SINGA_TRAIN_COMMANDS_SOLO_H_
