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

Registration::Registration(const LaunchRequest& request, bool is_remote)
    : request_(request) {
  const std::chrono::milliseconds patience(is_remote ? 5000 : 1500);
  std::string warning;
  if (request.zookeeper_host) {
    const std::string key = JobKeyFromEnvironment();
    try {
      Use(MakeZooKeeperRuntime(
          *request.zookeeper_host,
          {.patience = patience, .session = request.timeout},
          key.empty() ? NewJobKey() : key));
    } catch (const std::runtime_error& error) {
      warning = error.what();
    }
  }
  if (!runtime_) UseLocal();
  if (request.announce) request.announce(job_id_);
  if (!warning.empty()) Warn(warning);
}

void Registration::List(const ProcessRecords& records) try {
  if (!runtime_) return;
  roster_.reset();
  roster_ = runtime_->Open(job_id_);
  for (auto [rank, record] : records) {
    record.set_processes(static_cast<int>(records.size()));
    record.set_stage(wire::ProcessRecord::SETTLED);
    if (has_listed_) roster_->Evict(rank);
    if (roster_->Claim(rank, ToText(record))) continue;
    roster_.reset();
    if (!request_.warn) return;
    return request_.warn(fmt::format(
        "another job has the ID {}, so the console will not show this one",
        job_id_));
  }
  has_listed_ = true;
} catch (const std::runtime_error& error) {
  roster_.reset();
  if (in_zookeeper_) Warn(error.what());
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

void Registration::Warn(std::string_view problem) const {
  if (!request_.warn) return;
  request_.warn(fmt::format("{}. The job goes on without ZooKeeper", problem));
}

}  // namespace singa
