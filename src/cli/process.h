// Settings of the whole process, which only main may make.

#ifndef SINGA_CLI_PROCESS_H_
#define SINGA_CLI_PROCESS_H_

#include "train/support/stop_signal.h"

namespace singa {

// Routes the kStopSignals to the StopSignal that it returns; until
// that is polled, they end the process at once with status 128 + signal. Keeps
// a closed pipe, a file size limit or a closed standard stream from doing harm.
StopSignal& PrepareProcess();

// Routes kResizeSignal there too, for a rank of an elastic job.
void CatchResizeSignal();

constexpr int ExitStatusOfSignal(int number) { return 128 + number; }

}  // namespace singa

#endif  // SINGA_CLI_PROCESS_H_
