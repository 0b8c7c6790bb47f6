#include "train/placement.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>

#include "base/resources.h"

namespace singa {

int ThreadsPerWorker(const JobProto& job, int processes, int workers) {
  if (job.has_num_openblas_threads() && !job.has_threads())
    return job.num_openblas_threads();
  const int threads =
      job.has_threads() ? job.threads() : GrantedCpus() / processes;
  return std::max(threads / std::max(workers, 1), 1);
}

void LogProcess(int rank, std::string_view address, Log& log) {
  log.Progress(
      fmt::format("proc #{} -> {} (pid = {})", rank, address, getpid()));
}

void LogWorkerStart(MemberId worker, std::string_view device, Log& log) {
  log.Progress(fmt::format("Worker (group = {}, id = {})  start on {}",
                           worker.group, worker.index, device));
}

void LogWorkerStop(MemberId worker, Log& log) {
  log.Progress(fmt::format("Worker (group = {}, id = {}) stops", worker.group,
                           worker.index));
}

}  // namespace singa
