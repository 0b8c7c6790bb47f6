// The signals that make a job save a checkpoint and exit.

#ifndef SINGA_BASE_STOP_SIGNALS_H_
#define SINGA_BASE_STOP_SIGNALS_H_

#include <array>
#include <csignal>

namespace singa {

// Schedulers warn of a time limit or of pre-emption with SIGUSR1.
inline constexpr std::array kStopSignals{SIGHUP, SIGINT, SIGTERM, SIGUSR1};

// With this signal a supervisor has rank 0 save and stop, so that the job can
// go on at another size.
inline constexpr int kResizeSignal = SIGURG;

}  // namespace singa

#endif  // SINGA_BASE_STOP_SIGNALS_H_
