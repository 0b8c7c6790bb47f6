#include "train/distributed/placement.h"

#include <fmt/format.h>
#include <unistd.h>

namespace singa {

void LogProcess(int rank, std::string_view address, Log& log) {
  log.Progress(
      fmt::format("proc #{} -> {} (pid = {})", rank, address, getpid()));
}

void LogWorkerStart(MemberId worker, std::string_view device, Log& log) {
  log.Progress(fmt::format("Worker (group = {}, id = {})  start on {}",
                           worker.group, worker.index, device));
}

void LogWorkerStop(MemberId worker, Log& log) {
  log.ForScripts(fmt::format("Worker (group = {}, id = {}) stops", worker.group,
                             worker.index));
}

}  // namespace singa
