#include "cluster/registration.h"

#include <fmt/format.h>
#include <unistd.h>

#include <stdexcept>
#include <utility>

#include "cluster/job_key.h"
#include "cluster/local_runtime.h"
#include "cluster/process_record.h"
#include "cluster/temp_folders.h"
#include "cluster/zookeeper_runtime.h"

namespace singa {
namespace {

// How long a job that can do without ZooKeeper waits for it.
constexpr std::chrono::milliseconds kOneHostPatience{1500};

}  // namespace

Registration::Registration(const LaunchRequest& request) : request_(request) {
  std::string warning;
  if (request.zookeeper_host) {
    const std::string key = JobKeyFromEnvironment();
    try {
      Use(MakeZooKeeperRuntime(
          *request.zookeeper_host,
          {.patience = kOneHostPatience, .session = request.timeout},
          key.empty() ? NewJobKey() : key));
    } catch (const std::runtime_error& error) {
      warning = error.what();
    }
  }
  if (!runtime_) UseLocal();
  if (request.announce) request.announce(job_id_);
  if (!warning.empty()) Warn(warning);
}

void Registration::List(const std::vector<pid_t>& pids, pid_t launcher_pid,
                        bool evicts) {
  try {
    if (runtime_) Claim(pids, launcher_pid, evicts);
  } catch (const std::runtime_error& error) {
    roster_.reset();
    if (in_zookeeper_) Warn(error.what());
  }
}

void Registration::Use(std::unique_ptr<ClusterRuntime> runtime) {
  job_id_ = request_.job_id ? *request_.job_id : runtime->NewJobId();
  runtime_ = std::move(runtime);
}

void Registration::UseLocal() {
  in_zookeeper_ = false;
  try {
    Use(MakeLocalRuntime(UserFolder()));
  } catch (const std::runtime_error&) {
    job_id_ = request_.job_id.value_or(getpid());
  }
}

void Registration::Claim(const std::vector<pid_t>& pids, pid_t launcher_pid,
                         bool evicts) {
  roster_ = runtime_->Open(job_id_);
  for (int rank = 0; rank < request_.processes; ++rank) {
    ProcessRecord record =
        ProcessRecord::Of(request_.host, pids[rank], launcher_pid);
    record.processes = request_.processes;
    record.stage = ProcessRecord::Stage::kSettled;
    if (evicts) roster_->Evict(rank);
    if (roster_->Claim(rank, ToText(record))) continue;
    roster_.reset();
    if (!request_.warn) return;
    request_.warn(fmt::format(
        "another job has the ID {}, so the console will not show this one",
        job_id_));
    return;
  }
}

void Registration::Warn(std::string_view problem) const {
  if (!request_.warn) return;
  request_.warn(fmt::format(
      "{}. This job runs on one host, and goes on without ZooKeeper", problem));
}

}  // namespace singa
