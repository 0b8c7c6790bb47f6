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

constexpr const char* kGoesOn = ". The job goes on without ZooKeeper";

Registration::Registration(const LaunchRequest& request, bool is_remote)
    : request_(request) {
  const std::chrono::milliseconds patience(is_remote ? 5000 : 1500);
  const auto use = [&](std::unique_ptr<ClusterRuntime> runtime) {
    job_id_ = request.job_id ? *request.job_id : runtime->NewJobId();
    runtime_ = std::move(runtime);
  };
  std::string problem;
  try {
    const std::string key = JobKeyFromEnvironment();
    if (request.zookeeper_host) {
      use(MakeZooKeeperRuntime(
          *request.zookeeper_host,
          {.patience = patience, .session = request.timeout},
          key.empty() ? NewJobKey() : key));
    }
  } catch (const std::runtime_error& error) {
    problem = error.what();
  }
  in_zookeeper_ = runtime_ != nullptr;
  try {
    if (!in_zookeeper_) use(MakeLocalRuntime(UserFolder()));
  } catch (const std::runtime_error&) {
    job_id_ = request.job_id.value_or(getpid());
  }
  request.announce(job_id_);
  if (!problem.empty()) request.warn(problem + kGoesOn);
}

void Registration::List(const ProcessRecords& records) try {
  if (!runtime_) return;
  roster_.reset();
  if (has_listed_) runtime_->Remove(job_id_);
  roster_ = runtime_->Open(job_id_);
  for (auto [rank, record] : records) {
    record.set_processes(static_cast<int>(records.size()));
    record.set_stage(wire::ProcessRecord::SETTLED);
    if (roster_->Claim(rank, ToText(record))) continue;
    roster_.reset();
    return request_.warn(fmt::format(
        "another job has the ID {}, so the console will not show this one",
        job_id_));
  }
  has_listed_ = true;
} catch (const std::runtime_error& error) {
  roster_.reset();
  if (in_zookeeper_) request_.warn(std::string(error.what()) + kGoesOn);
}

}  // namespace singa
