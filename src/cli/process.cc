#include "cli/process.h"

#include <fcntl.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>

namespace singa {
namespace {

// A handler can reach only a global. Blocking the signals and waiting for them
// would not do: OpenBLAS starts threads before main, which would take them.
constinit StopSignal stop_signal;

void OnStopSignal(int number) {
  if (!stop_signal.Deliver(number)) _exit(ExitStatusOfSignal(number));
}

// Otherwise a checkpoint could be opened as descriptor 2 and be logged to.
void ReopenClosedStreams() {
  for (int stream = STDIN_FILENO; stream <= STDERR_FILENO; ++stream) {
    if (fcntl(stream, F_GETFD) < 0) open("/dev/null", O_RDWR);
  }
}

}  // namespace

StopSignal& PrepareProcess() {
  ReopenClosedStreams();
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  struct sigaction action {};
  action.sa_handler = OnStopSignal;
  action.sa_flags = SA_RESTART;
  sigaction(SIGINT, &action, nullptr);
  sigaction(SIGTERM, &action, nullptr);
  return stop_signal;
}

void EndProcess(int status) {
#ifdef __SANITIZE_ADDRESS__
  std::exit(status);  // The search for leaks is part of the clean-up.
#else
  std::fflush(nullptr);
  std::_Exit(status);
#endif
}

}  // namespace singa
