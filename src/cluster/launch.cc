#include "cluster/launch.h"

#include <fmt/format.h>
#include <unistd.h>

#include "base/lost_peer.h"
#include "cluster/forked_job.h"
#include "cluster/job_key.h"
#include "cluster/local_runtime.h"
#include "cluster/member.h"
#include "cluster/registration.h"
#include "cluster/temp_folders.h"
#include "cluster/zookeeper_runtime.h"

namespace singa {
namespace {

class OnlyMember : public Membership {
 public:
  OnlyMember(int64_t job_id, const LaunchRequest& request,
             RestartContext restart_context)
      : job_id_(job_id),
        request_(request),
        restart_context_(std::move(restart_context)) {}

  [[nodiscard]] int64_t job_id() const override { return job_id_; }
  [[nodiscard]] int rank() const override { return 0; }
  [[nodiscard]] bool one_host() const override { return true; }
  [[nodiscard]] std::filesystem::path private_folder() const override {
    return {};
  }
  [[nodiscard]] RestartContext restart_context() const override {
    return restart_context_;
  }
  std::vector<std::string> Meet(
      const std::string& card, std::chrono::milliseconds /*timeout*/) override {
    return {card};
  }
  [[nodiscard]] bool HasLeft(int /*rank*/) override { return false; }
  void GiveUp(const std::exception_ptr& error) override {
    if (request_.give_up) request_.give_up(error);
  }

 private:
  int64_t job_id_;
  const LaunchRequest& request_;
  RestartContext restart_context_;
};

int RunAlone(const LaunchRequest& request, const RankMain& rank_main) {
  Registration registration(request);
  const RestartContext restart_context =
      request.job_id ? RestartContext::FromEnvironment(request.restart_groups)
                     : RestartContext();
  registration.List({getpid()}, restart_context.launcher_pid,
                    /*evicts=*/restart_context.generation > 0);
  OnlyMember member(registration.job_id(), request, restart_context);
  return rank_main(member);
}

// Ends the process if `failure` is one that singa-run.sh can recover from.
void AskForRestart(const LaunchRequest& request,
                   const RestartContext& restart_context,
                   const std::exception_ptr& failure) {
  if (restart_context.launcher_pid == 0 ||
      restart_context.generation >= request.max_restarts)
    return;
  try {
    std::rethrow_exception(failure);
  } catch (const LostPeerError& error) {
    if (request.warn) request.warn(error.what());
    std::_Exit(kRestartStatus);
  } catch (...) {
    return;
  }
}

void Join(const LaunchRequest& request, const JoinRequest& join,
          std::optional<Member>& member) try {
  // The session outlasts the timeout, so that a rank that is frozen or cut off
  // is reported as silent rather than as ended.
  const ZooKeeperTimes times{.patience = request.timeout,
                             .session = 2 * request.timeout};
  member.emplace(
      *(request.zookeeper_host
            ? MakeZooKeeperRuntime(*request.zookeeper_host, times, join.key)
            : MakeLocalRuntime(UserFolder())),
      join);
} catch (const RunError& error) {
  if (join.restart_context.generation == 0) throw;
  // Joining has worked before, and may again.
  throw LostPeerError(error.what());
}

int RunOneRank(const LaunchRequest& request, int64_t job_id,
               const RankMain& rank_main) {
  if (request.announce) request.announce(job_id);
  const PrivateFolder folder;
  JoinRequest join = JoinRequest::Of(request, job_id);
  join.one_host = !request.zookeeper_host;
  join.private_folder = folder.path();
  join.key = JobKeyFromEnvironment();
  join.restart_context =
      RestartContext::FromEnvironment(request.restart_groups);
  join.give_up = [&](const std::exception_ptr& error) {
    AskForRestart(request, join.restart_context, error);
    if (request.give_up) request.give_up(error);
  };
  std::optional<Member> member;
  try {
    Join(request, join, member);
    if (join.key.empty() && !join.one_host && member.value().rank() == 0 &&
        request.warn) {
      request.warn(
          "SINGA_JOB_KEY is not set, so whoever can write to ZooKeeper can "
          "join this job or end it. Set it to the same secret for every rank");
    }
    return rank_main(member.value());
  } catch (...) {
    AskForRestart(request, join.restart_context, std::current_exception());
    throw;
  }
}

}  // namespace

int Launch(const LaunchRequest& request, const RankMain& rank_main) {
  if (request.membership != nullptr) {
    if (request.announce) request.announce(request.membership->job_id());
    return rank_main(*request.membership);
  }
  const int rank = request.rank.value_or(0);
  if (rank < 0 || rank >= request.processes) {
    throw InputError(fmt::format(
        "-singa_rank is {}, but the ranks of this job go from 0 to {}", rank,
        request.processes - 1));
  }
  if (request.processes == 1) return RunAlone(request, rank_main);
  if (request.job_id) return RunOneRank(request, *request.job_id, rank_main);
  return RunForkedJob(request, rank_main);
}

}  // namespace singa
