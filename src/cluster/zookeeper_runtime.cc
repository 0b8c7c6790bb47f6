#include "cluster/zookeeper_runtime.h"

#include <fmt/format.h>

#include <charconv>

#include "base/error.h"
#include "cluster/job_key.h"

namespace singa {
namespace {

constexpr const char* kRoot = "/singa";
constexpr const char* kJobs = "/singa/app";
constexpr const char* kIdPrefix = "/singa/sys/job-lock/lock-";

std::string JobNode(int64_t job_id) {
  return fmt::format("{}/job-{:010}", kJobs, job_id);
}

std::string RanksNode(int64_t job_id) { return JobNode(job_id) + "/proc"; }

// The numbers of the children of `path` that are named PREFIX and a number.
template <typename Number>
std::vector<Number> NumberedChildren(ZooKeeperSession& session,
                                     const std::string& path,
                                     std::string_view prefix) {
  std::vector<Number> numbers;
  for (const std::string& name : session.Children(path)) {
    if (!name.starts_with(prefix)) continue;
    Number number = 0;
    const auto result = std::from_chars(name.data() + prefix.size(),
                                        name.data() + name.size(), number);
    if (result.ec == std::errc()) numbers.push_back(number);
  }
  return numbers;
}

void DeleteTree(ZooKeeperSession& session, const std::string& path) {
  for (const std::string& child : session.Children(path))
    DeleteTree(session, fmt::format("{}/{}", path, child));
  session.Delete(path);
}

// A rank is an ephemeral node of the Roster's own session.
class ZooKeeperRoster : public Roster {
 public:
  ZooKeeperRoster(const ZooKeeperServers& servers, ZooKeeperTimes times,
                  int64_t job_id, const std::string& password)
      : session_(servers, times, {password, JobNode(job_id)}),
        job_id_(job_id),
        node_(RanksNode(job_id)) {}

  std::map<int, std::string> Read() override {
    std::map<int, std::string> texts;
    for (const int rank : NumberedChildren<int>(session_, node_, "proc-")) {
      if (const auto text = session_.Get(NodeOf(rank))) texts[rank] = *text;
    }
    return texts;
  }

  bool Claim(int rank, const std::string& text) override {
    using Creation = ZooKeeperSession::Creation;
    // An earlier job with this ID and another key may have left its empty
    // nodes.
    for (int attempt = 0; attempt < 3; ++attempt) {
      const Creation creation = session_.CreateEphemeral(NodeOf(rank), text);
      if (creation != Creation::kForbidden) return creation == Creation::kMade;
      session_.Delete(node_);
      session_.Delete(JobNode(job_id_));
    }
    throw InputError(
        fmt::format("job {} is running with another key; give every rank the "
                    "same SINGA_JOB_KEY, or choose another -singa_job",
                    job_id_));
  }

  void Update(int rank, const std::string& text) override {
    session_.Set(NodeOf(rank), text);
  }

  bool IsReleased(int rank) override {
    return session_.WasDeleted(NodeOf(rank));
  }

 private:
  [[nodiscard]] std::string NodeOf(int rank) const {
    return fmt::format("{}/proc-{}", node_, rank);
  }

  ZooKeeperSession session_;
  int64_t job_id_;
  std::string node_;
};

// Each call has a session of its own, so that no thread stays behind.
class ZooKeeperRuntime : public ClusterRuntime {
 public:
  ZooKeeperRuntime(ZooKeeperServers servers, ZooKeeperTimes times,
                   std::string password)
      : servers_(std::move(servers)),
        times_(times),
        password_(std::move(password)) {}

  int64_t NewJobId() override {
    ZooKeeperSession session(servers_, times_);
    const std::set<int64_t> running = Sweep(session);  // Users choose IDs too.
    while (true) {
      const int64_t id = session.CreateNumbered(kIdPrefix);
      if (!running.contains(id)) return id;
    }
  }

  std::unique_ptr<Roster> Open(int64_t job_id) override {
    return std::make_unique<ZooKeeperRoster>(servers_, times_, job_id,
                                             password_);
  }

  std::set<int64_t> Jobs() override {
    ZooKeeperSession session(servers_, times_);
    return Sweep(session);
  }

  void Remove(int64_t job_id) override {
    ZooKeeperSession session(servers_, times_, {password_, JobNode(job_id)});
    DeleteTree(session, JobNode(job_id));
  }

  void Reset() override {
    ZooKeeperSession session(servers_, times_);
    DeleteTree(session, kRoot);
  }

 private:
  // Deletes the nodes of jobs that have ended, and returns the others.
  static std::set<int64_t> Sweep(ZooKeeperSession& session) {
    std::set<int64_t> running;
    for (const int64_t id : NumberedChildren<int64_t>(session, kJobs, "job-")) {
      if (session.Children(RanksNode(id)).empty()) {
        session.Delete(RanksNode(id));
        session.Delete(JobNode(id));
      } else {
        running.insert(id);
      }
    }
    return running;
  }

  ZooKeeperServers servers_;
  ZooKeeperTimes times_;
  std::string password_;
};

}  // namespace

std::unique_ptr<ClusterRuntime> MakeZooKeeperRuntime(
    const std::string& zookeeper_host, ZooKeeperTimes times,
    const std::string& job_key) {
  return std::make_unique<ZooKeeperRuntime>(
      FindZooKeeperServers(zookeeper_host, DeadlineIn(times.patience)), times,
      ZooKeeperPassword(job_key));
}

}  // namespace singa
