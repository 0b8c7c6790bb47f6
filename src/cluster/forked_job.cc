#include "cluster/forked_job.h"

#include <fmt/format.h>
#include <unistd.h>

#include "cluster/job_key.h"
#include "cluster/local_runtime.h"
#include "cluster/member.h"
#include "cluster/registration.h"
#include "cluster/supervisor.h"
#include "cluster/temp_folders.h"

namespace singa {
namespace {

class ForkedJob {
 public:
  ForkedJob(const LaunchRequest& request, const RankMain& rank_main)
      : request_(request),
        rank_main_(rank_main),
        registration_(request),
        supervisor_(request.timeout),
        pids_(request.processes) {
    restart_context_.launcher_pid = getpid();
    restart_context_.restart_groups = request.restart_groups;
    restart_context_.note_start = [this] { supervisor_.NoteStart(); };
    restart_context_.note_identity = [this](const RunIdentity& identity) {
      supervisor_.NoteIdentity(identity);
    };
    restart_context_.note_silence = [this](int rank) {
      supervisor_.NoteSilence(rank);
    };
  }

  int Run() {
    Start(0);
    return supervisor_.Wait(
        [this](const Supervisor::Loss& loss) { return Recover(loss); });
  }

 private:
  [[nodiscard]] bool IsIn(int restart_group, int rank) const {
    return restart_group == 0 ||
           restart_context_.RestartGroupOf(rank) == restart_group;
  }

  void Start(int restart_group) {
    registration_.Unlist();
    for (int rank = 0; rank < request_.processes; ++rank) {
      if (!IsIn(restart_group, rank)) continue;
      pids_[rank] =
          supervisor_.Start(rank, [this](int own) { return RunChild(own); });
    }
    registration_.List(pids_, restart_context_.launcher_pid,
                       /*evicts=*/restart_context_.generation > 0);
  }

  int RunChild(int rank) {
    JoinRequest join = JoinRequest::Of(request_, registration_.job_id());
    join.rank = rank;
    join.one_host = true;
    join.private_folder = folder_.path();
    join.key = key_;
    join.restart_context = restart_context_;
    join.give_up = [this](const std::exception_ptr& error) {
      supervisor_.EndChild(error);
    };
    return rank_main_(member_.emplace(*MakeLocalRuntime(folder_.path()), join));
  }

  bool Recover(const Supervisor::Loss& loss) {
    if (loss.after_the_end && request_.max_restarts > 0) {
      supervisor_.EndAll();
      return true;
    }
    // Until the job trains, no part of it can go on alone.
    const int restart_group = supervisor_.has_started()
                                  ? restart_context_.RestartGroupOf(loss.rank)
                                  : 0;
    if (restart_context_.generation >= request_.max_restarts)
      return GiveUp(restart_group, loss.cause);
    restart_context_.resumes |= supervisor_.has_started();
    if (supervisor_.identity().data != 0)
      restart_context_.identity = supervisor_.identity();
    restart_context_.rejoins = restart_group != 0;
    ++restart_context_.generation;
    End(restart_group);
    Warn(fmt::format("{}. Restart {} of {}: {}", loss.cause,
                     restart_context_.generation, request_.max_restarts,
                     restart_group == 0
                         ? "the job goes on from its newest checkpoint"
                         : "the other groups go on meanwhile"));
    Start(restart_group);
    return true;
  }

  // The servers of a job that has lost only a restart group hold a whole model.
  bool GiveUp(int restart_group, const std::string& cause) {
    if (restart_context_.generation > 0)
      Warn(
          fmt::format("the job has used its {} restarts (cluster.max_restarts)",
                      restart_context_.generation));
    if (restart_group == 0) return false;
    End(restart_group);
    supervisor_.SaveAndFail(cause);
    return true;
  }

  void End(int restart_group) {
    if (restart_group == 0) supervisor_.EndAll();
    for (int rank = 0; rank < request_.processes; ++rank) {
      if (IsIn(restart_group, rank)) supervisor_.End(rank);
    }
  }

  void Warn(std::string_view line) const {
    if (request_.warn) request_.warn(line);
  }

  const LaunchRequest& request_;
  const RankMain& rank_main_;
  Registration registration_;
  // The children meet in a folder of their own, where no other job can be.
  const PrivateFolder folder_;
  const std::string key_ = NewJobKey();
  // A child holds its rank until it exits, so that its own error is reported
  // before any other child's complaint that it has left.
  std::optional<Member> member_;
  Supervisor supervisor_;
  std::vector<pid_t> pids_;         // By rank.
  RestartContext restart_context_;  // For the next child to be started.
};

}  // namespace

int RunForkedJob(const LaunchRequest& request, const RankMain& rank_main) {
  return ForkedJob(request, rank_main).Run();
}

}  // namespace singa
