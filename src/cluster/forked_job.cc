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
    ticket_.keeper = getpid();
    ticket_.teams = request.teams;
    ticket_.note_start = [this] { supervisor_.NoteStart(); };
    ticket_.note_silence = [this](int rank) { supervisor_.NoteSilence(rank); };
  }

  int Run() {
    Start(0);
    return supervisor_.Wait(
        [this](const Supervisor::Loss& loss) { return Mend(loss); });
  }

 private:
  [[nodiscard]] bool IsIn(int team, int rank) const {
    return team == 0 || ticket_.TeamOf(rank) == team;
  }

  void Start(int team) {
    registration_.Unlist();
    for (int rank = 0; rank < request_.processes; ++rank) {
      if (!IsIn(team, rank)) continue;
      pids_[rank] =
          supervisor_.Start(rank, [this](int own) { return RunChild(own); });
    }
    registration_.List(pids_, ticket_.keeper,
                       /*evicts=*/ticket_.generation > 0);
  }

  int RunChild(int rank) {
    JoinRequest join = JoinRequest::Of(request_, registration_.job_id());
    join.rank = rank;
    join.one_host = true;
    join.private_folder = folder_.path();
    join.key = key_;
    join.ticket = ticket_;
    join.give_up = [this](const std::exception_ptr& error) {
      supervisor_.EndChild(error);
    };
    return rank_main_(member_.emplace(*MakeLocalRuntime(folder_.path()), join));
  }

  bool Mend(const Supervisor::Loss& loss) {
    if (loss.after_the_end && request_.max_restarts > 0) {
      supervisor_.EndAll();
      return true;
    }
    if (ticket_.generation >= request_.max_restarts) {
      if (ticket_.generation > 0)
        Warn(fmt::format(
            "the job has used its {} restarts (cluster.max_restarts)",
            ticket_.generation));
      return false;
    }
    // Until the job trains, no part of it can go on alone.
    const int team = supervisor_.has_started() ? ticket_.TeamOf(loss.rank) : 0;
    ticket_.resumes |= supervisor_.has_started();
    ticket_.rejoins = team != 0;
    ++ticket_.generation;
    if (team == 0) supervisor_.EndAll();
    for (int rank = 0; rank < request_.processes; ++rank) {
      if (IsIn(team, rank)) supervisor_.End(rank);
    }
    Warn(fmt::format("{}. Restart {} of {}: {}", loss.cause, ticket_.generation,
                     request_.max_restarts,
                     team == 0 ? "the job goes on from its newest checkpoint"
                               : "the other groups go on meanwhile"));
    Start(team);
    return true;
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
  std::vector<pid_t> pids_;  // By rank.
  Ticket ticket_;            // For the next to be started.
};

}  // namespace

int RunForkedJob(const LaunchRequest& request, const RankMain& rank_main) {
  return ForkedJob(request, rank_main).Run();
}

}  // namespace singa
