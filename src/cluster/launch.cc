#include "cluster/launch.h"

#include <fmt/format.h>
#include <unistd.h>

#include "base/error.h"
#include "cluster/child_ranks.h"
#include "cluster/job_key.h"
#include "cluster/local_runtime.h"
#include "cluster/member.h"
#include "cluster/registration.h"
#include "cluster/supervised_member.h"
#include "cluster/supervisor.h"
#include "cluster/zookeeper_runtime.h"

namespace singa {
namespace {

wire::RankInfo InfoOf(int64_t job_id, bool one_host) {
  wire::RankInfo info;
  info.set_job_id(job_id);
  info.set_one_host(one_host);
  return info;
}

int RunAlone(const LaunchRequest& request, const RankMain& rank_main) {
  Registration registration(request);
  registration.List({{0, RecordOf(request.host, getpid())}});
  Membership member(InfoOf(registration.job_id(), true), request.give_up);
  return rank_main(member);
}

int RunOneRank(const LaunchRequest& request, int64_t job_id,
               const RankMain& rank_main) {
  request.announce(job_id);
  const PrivateFolder folder;
  wire::RankInfo info = InfoOf(job_id, !request.zookeeper_host);
  info.set_private_folder(folder.path());
  info.set_key(JobKeyFromEnvironment());
  // The session outlasts the timeout, so that a rank that is frozen or cut off
  // is reported as silent rather than as ended.
  const ZooKeeperTimes times{.patience = request.timeout,
                             .session = 2 * request.timeout};
  Member member(
      *(request.zookeeper_host
            ? MakeZooKeeperRuntime(*request.zookeeper_host, times, info.key())
            : MakeLocalRuntime(UserFolder())),
      request, info);
  if (info.key().empty() && !info.one_host() && member.rank() == 0) {
    request.warn(
        "SINGA_JOB_KEY is not set, so whoever can write to ZooKeeper can "
        "join this job or end it. Set it to the same secret for every rank");
  }
  return rank_main(member);
}

int RunForkedRank(const RankMain& rank_main, int socket) {
  std::optional<SupervisedMember> member;
  const auto fail = [&](const std::exception_ptr& error) {
    if (member) member->Report(error);
    return 1;
  };
  try {
    const int signal = rank_main(member.emplace(
        socket, [&](const std::exception_ptr& error) { _exit(fail(error)); }));
    return signal == 0 ? 0 : 128 + signal;
  } catch (...) {
    return fail(std::current_exception());
  }
}

// This host, whose ranks are forks of the supervisor.
class ForkingHost final : public HostLink {
 public:
  ForkingHost(const SignalQueue& signals, const RankMain& rank_main)
      : ranks_(signals, [&rank_main](const wire::Command&, int socket) {
          return RunForkedRank(rank_main, socket);
        }) {}

  void Send(const wire::Command& command) override { ranks_.Obey(command); }
  std::vector<wire::Event> TakeEvents() override {
    std::vector<wire::Event> events = ranks_.TakeEvents();
    if (std::exchange(is_new_, false))
      events.emplace_back().mutable_preflight();
    return events;
  }
  void AddTo(std::vector<pollfd>& watched) const override {
    ranks_.AddTo(watched);
  }

 private:
  ChildRanks ranks_;
  bool is_new_ = true;
};

}  // namespace

int Launch(const LaunchRequest& request, const RankMain& rank_main) {
  if (Membership* member = request.membership) {
    request.announce(member->info().job_id());
    return rank_main(*member);
  }
  const int rank = request.rank.value_or(0);
  const int processes = request.shape.ranks();
  if (rank < 0 || rank >= processes) {
    throw InputError(fmt::format(
        "-singa_rank is {}, but the ranks of this job go from 0 to {}", rank,
        processes - 1));
  }
  if (processes == 1) return RunAlone(request, rank_main);
  if (request.job_id) return RunOneRank(request, *request.job_id, rank_main);
  return Supervise(request, {.connect =
                                 [&](const std::string&, bool, const auto&,
                                     const SignalQueue& signals) {
                                   return std::make_unique<ForkingHost>(
                                       signals, rank_main);
                                 },
                             .forks = true});
}

}  // namespace singa
