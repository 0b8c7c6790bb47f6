#include "cli/process.h"

#include <fcntl.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>

#include "base/stop_signals.h"

namespace singa {
namespace {

// A handler can reach only a global.
constinit StopSignal stop_signal;

void OnStopSignal(int number) {
  if (!stop_signal.Deliver(number)) _exit(ExitStatusOfSignal(number));
}

// Opens closed standard streams on /dev/null. Otherwise a checkpoint could be
// opened as descriptor 2 and be logged to.
void ReopenClosedStreams() {
  for (int stream = STDIN_FILENO; stream <= STDERR_FILENO; ++stream) {
    if (fcntl(stream, F_GETFD) < 0) open("/dev/null", O_RDWR);
  }
}

}  // namespace

StopSignal& PrepareProcess() {
  ReopenClosedStreams();
  // The CUDA module wants this variable, and setenv is safe only while there
  // is one thread.
  setenv("NCCL_NVLS_ENABLE", "0", /*overwrite=*/0);
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  struct sigaction action {};
  action.sa_handler = OnStopSignal;
  action.sa_flags = SA_RESTART;
  sigaction(SIGINT, &action, nullptr);
  sigaction(SIGTERM, &action, nullptr);
  sigaction(SIGUSR1, &action, nullptr);
  // Under nohup SIGHUP is ignored, and has to stay so.
  if (std::signal(SIGHUP, SIG_IGN) != SIG_IGN)
    sigaction(SIGHUP, &action, nullptr);
  return stop_signal;
}

void CatchResizeSignal() {
  struct sigaction action {};
  action.sa_handler = [](int number) {
    if (stop_signal.received() == 0) stop_signal.Deliver(number);
  };
  action.sa_flags = SA_RESTART;
  sigaction(kResizeSignal, &action, nullptr);
}

}  // namespace singa
