#include "cluster/restart_policy.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <csignal>
#include <cstring>

#include "base/deadline.h"
#include "base/lost_peer.h"
#include "base/stop_signals.h"
#include "cluster/failure.h"

namespace singa {
namespace {

using std::chrono::seconds;
using Duration = RestartPolicy::Duration;

// How long the other ranks have to end by themselves when the job is lost.
constexpr seconds kGrace(3);
// How long a host has to log in and pass its checks, at first and when it has
// been lost.
constexpr seconds kTimeToConnect(60);
constexpr seconds kTimeToReconnect(10);
// How long a host has to answer when its ranks are ended. An elastic job does
// not wait long for that or for a new login, as it takes the host back later.
constexpr seconds kTimeToPong(5);
constexpr Duration kElasticPatience(1200);

}  // namespace

RestartPolicy::RestartPolicy(const Rules& rules, std::vector<std::string> lines,
                             Effects& effects)
    : max_restarts_(rules.max_restarts),
      timeout_(rules.timeout),
      effects_(effects),
      placement_(rules.shape, std::move(lines)),
      ranks_(placement_.size()) {}

void RestartPolicy::OnHostUp(const std::string& host) {
  hosts_[host] = {Host::kUp};
  placement_.SetUsable(host, true);
}

void RestartPolicy::OnHostDown(const std::string& name,
                               const wire::Failure& problem) {
  Host& host = hosts_[name];
  const bool was_up = host.state == Host::kUp;
  effects_.Disconnect(name);
  placement_.SetUsable(name, false);
  if (!was_up && generation_ > 0 && host.problem.text().empty() &&
      host.state != Host::kLastTry)
    effects_.Warn("the job goes on without a host: " + problem.text());
  // The ranks of one host use one restart together, and `due` tells if they
  // have.
  for (int rank = 0; rank < std::ssize(ranks_); ++rank) {
    Rank& own = ranks_[rank];
    if (own.host != name || own.state == Rank::kIdle) continue;
    if (std::exchange(own.state, Rank::kIdle) == Rank::kRunning) {
      Lose(rank, fmt::format("rank {} on {}", rank, problem.text()));
      host.due = now_;
    }
    AnnounceDeparture(rank);
  }
  host = {Host::kGone, placement_.is_elastic() ? now_ + timeout_ : kNever,
          problem};
  if (!was_up || is_ending() ||
      (placement_.is_elastic() && name != placement_.HostOf(0)))
    return;
  Connect(name, Host::kLastTry);
  if (placement_.is_elastic() && hosts_.size() > 1)
    host.due = now_ + kElasticPatience;
}

void RestartPolicy::OnEvent(const std::string& host, const wire::Event& event) {
  if (event.has_pong()) {
    hosts_[host].due = kNever;
    return;
  }
  is_killed_ |= event.killed_by_console();
  const int rank = event.rank();
  if (rank < 0 || rank >= std::ssize(ranks_)) return;
  Rank& own = ranks_[rank];
  if (own.state == Rank::kIdle || own.generation != event.generation()) return;
  const bool runs = own.state == Rank::kRunning;
  if (event.has_started()) {
    own.record = event.started();
    own.record.set_host(host);
  } else if (event.has_is_frozen() && runs) {
    // It gets two timeouts, as its peers need one.
    own.due = event.is_frozen() ? now_ + 2 * timeout_ : kNever;
  } else if (event.has_card() && runs) {
    own.card = event.card();
    own.waits_for_cards = true;
    own.began = now_;
  } else if (event.has_training()) {
    identity_ = event.training();
    is_training_ = runs;
  } else if (event.saved_steps() > saved_steps_) {
    saved_steps_ = event.saved_steps();
    restarts_ = 0;
  } else if (event.has_silent_rank() && runs) {
    const int silent = event.silent_rank();
    // A young process is not the one that has been silent.
    if (ranks_.at(silent).state == Rank::kRunning &&
        now_ - ranks_[silent].began > timeout_ / 2) {
      Lose(silent, fmt::format("{} has been silent for {:g} s", Name(silent),
                               SecondsIn(timeout_)));
    }
  } else if (event.has_failure() && runs) {
    OnFailure(rank, event.failure());
  } else if (event.has_exit_status() || event.has_fatal_signal()) {
    OnExit(rank, event);
  }
}

void RestartPolicy::OnFailure(int rank, const wire::Failure& failure) {
  ranks_[rank].has_reported = true;
  if (error_ || loss_) return;
  wire::Failure named = failure;
  if (ranks_[rank].host != "localhost" && !failure.text().starts_with("rank "))
    named.set_text(fmt::format("{} reports: {}", Name(rank), failure.text()));
  if (failure.kind() == wire::Failure::LOST_PEER) {
    if (stop_ == 0) Lose(0, named.text());
    return;
  }
  Fail(ErrorOf(named));
}

void RestartPolicy::OnExit(int rank, const wire::Event& event) {
  Rank& own = ranks_[rank];
  own.due = kNever;
  const bool ran = std::exchange(own.state, Rank::kIdle) == Rank::kRunning;
  AnnounceDeparture(rank);
  if (!ran || own.has_reported) return;
  // A shell that wraps the rank gives its fatal signal as a status too.
  const int status = event.exit_status();
  const int signal = status > 128 ? status - 128 : event.fatal_signal();
  if (signal == kResizeSignal && is_resizing_) {
    if (rank != 0) return;
    End(0);
    pending_ = {{0, ""}};
  } else if (std::ranges::count(kStopSignals, signal) > 0) {
    if (stop_ == 0) {
      stop_ = signal;
      for (const int each : placement_.RanksOf(0)) Signal(each, SIGTERM);
    }
    // Ranks that train can save a checkpoint, once they miss this rank.
    EndWithin(is_training_ && rank != 0 ? 2 * timeout_ + kGrace : kGrace);
  } else if (signal != 0) {
    Lose(rank, fmt::format("{} was killed by signal {} ({}){}", Name(rank),
                           signal, strsignal(signal),
                           is_killed_ ? ", from the console"
                           : signal == SIGKILL
                               ? ", by someone or because memory ran out"
                               : ""));
  } else if (status != 0) {
    Fail(std::make_exception_ptr(
        RankExited(fmt::format("{} exited with status {}; see its messages",
                               Name(rank), status),
                   status)));
  } else {
    finished_ |= rank == 0;
    // A rank that has just come back may not hear of the end.
    EndWithin(finished_ && generation_ > 1 ? kGrace : timeout_);
  }
}

void RestartPolicy::OnStopSignal(int number) {
  signal_ = number;
  // A process that was started in the background may ignore SIGINT.
  for (const int rank : placement_.RanksOf(0)) Signal(rank, SIGTERM);
}

void RestartPolicy::Lose(int rank, const std::string& cause) {
  if (finished_ && max_restarts_ > 0) return End(0);
  // Until the job trains, no part of it can go on alone.
  const int group = is_training_ ? placement_.shape().restart_groups[rank] : 0;
  if (loss_ || pending_.contains(0) || pending_.contains(group)) return;
  const bool is_paid = group != 0 && hosts_[ranks_[rank].host].due != kNever;
  if (is_ending() || is_killed_ || (!is_paid && restarts_ >= max_restarts_))
    return GiveUp(group, cause);
  if (!is_paid) ++restarts_;
  End(group);
  if (group == 0) pending_.clear();
  pending_[group] = fmt::format(
      "{}. Restart {} of {}: {}", cause, restarts_, max_restarts_,
      group == 0 ? "the job goes on from its newest checkpoint, if it has one"
                 : "the other groups go on meanwhile");
}

void RestartPolicy::GiveUp(int restart_group, const std::string& cause) {
  if (is_killed_ || restart_group != 0) End(is_killed_ ? 0 : restart_group);
  // A job that is stopping saves its model without the group.
  if (restart_group != 0 && !is_killed_ && is_ending()) return;
  if (restarts_ > 0 && restarts_ >= max_restarts_ && !is_killed_ &&
      !is_ending()) {
    effects_.Warn(
        fmt::format("the job has used its {} restarts (cluster.max_restarts) "
                    "without a new checkpoint",
                    restarts_));
  }
  if (!error_) loss_ = std::make_exception_ptr(LostPeerError(cause));
  // The servers of a job that has lost only a restart group hold a whole model,
  // which a signal has them save.
  if (restart_group != 0) Signal(0, SIGTERM);
  EndWithin(restart_group != 0 ? 2 * timeout_ + kGrace : kGrace);
}

void RestartPolicy::Fail(const std::exception_ptr& error) {
  if (!error_) error_ = error;
  EndWithin(kGrace);
}

void RestartPolicy::Advance(Duration elapsed) {
  now_ += elapsed;
  WatchHosts();
  WatchRanks();
  for (auto& [group, warning] : pending_) {
    if (!warning.empty() && !Any(Rank::kEnding, group))
      effects_.Warn(std::exchange(warning, ""));
  }
  if (is_training_ && !is_ending() && !awaits_host()) FollowHostfile();
  if (!is_ending() && !awaits_host()) StartPending();
  Meet();
}

void RestartPolicy::LoseHost(const std::string& host, const std::string& why) {
  wire::Failure problem;
  problem.set_text(host + ": " + why);
  OnHostDown(host, problem);
}

void RestartPolicy::WatchHosts() {
  const std::set<std::string> wanted = placement_.WantedHosts();
  for (const std::string& name : wanted) {
    if (!hosts_.contains(name) && !is_ending()) Connect(name, Host::kFirstTry);
  }
  for (auto& [name, host] : hosts_) {
    if (now_ < host.due) continue;
    if (host.state != Host::kGone) {
      LoseHost(name, "it does not answer");
    } else if (wanted.contains(name) && generation_ > 0 && !is_ending()) {
      Connect(name, Host::kRetry);
    }
  }
  std::erase_if(hosts_, [&](const auto& each) {
    if (wanted.contains(each.first) || Any(Rank::kEnding)) return false;
    effects_.Disconnect(each.first);
    placement_.SetUsable(each.first, false);
    return true;
  });
}

void RestartPolicy::WatchRanks() {
  for (int rank = 0; rank < std::ssize(ranks_); ++rank) {
    Rank& own = ranks_[rank];
    if (own.state == Rank::kIdle || now_ < own.due) continue;
    own.due = kNever;
    if (own.state == Rank::kEnding) {
      LoseHost(own.host, "a process there does not end");
    } else {
      Lose(rank, fmt::format("{} has been stopped for {:g} s; to pause a job, "
                             "stop all of its processes",
                             Name(rank), SecondsIn(2 * timeout_)));
    }
  }
  const auto late = std::ranges::find(ranks_, Rank::kRunning, &Rank::state);
  if (now_ < deadline_ || late == ranks_.end()) return;
  if (!error_ && stop_ == 0) {
    Lose(0, fmt::format("{} was still running {:g} s after another had ended, "
                        "and was killed; if it was only slow, raise cluster {{ "
                        "timeout_s }}",
                        Name(static_cast<int>(late - ranks_.begin())),
                        SecondsIn(timeout_)));
  }
  End(0);
}

void RestartPolicy::FollowHostfile() {
  if (!pending_.empty() || is_resizing_) return;
  if (placement_.IsOutdated()) {
    is_resizing_ = true;
    Signal(0, kResizeSignal);
  } else if (const int surplus = placement_.SurplusGroup()) {
    End(surplus);
    pending_[surplus] = "";
  } else if (const int fitting = placement_.FittingGroup()) {
    pending_[fitting] = "";
  } else if (const std::string idle = placement_.IdleHost();
             std::exchange(idle_host_, idle) != idle && !idle.empty()) {
    effects_.Warn(idle +
                  " gets no group, as the job has its "
                  "cluster.max_worker_groups; raise that for the next run");
  }
}

void RestartPolicy::StartPending() {
  wire::Failure problems;
  for (const auto& [name, host] : hosts_) {
    if (generation_ > 0 || host.state != Host::kGone) continue;
    if (problems.text().empty() || host.problem.kind() == wire::Failure::RUN)
      problems.set_kind(host.problem.kind());
    problems.mutable_text()->append("\n" + host.problem.text());
  }
  if (!problems.text().empty()) {
    problems.mutable_text()->insert(0, "the job cannot start on its hosts:");
    return Fail(ErrorOf(problems));
  }
  try {
    for (const auto& [group, warning] : std::map(pending_)) {
      if (!Any(Rank::kEnding, group)) Start(group);
    }
  } catch (const LostPeerError& error) {
    GiveUp(pending_.begin()->first, error.what());
  }
}

void RestartPolicy::Start(int restart_group) {
  placement_.Place(restart_group,
                   [&](const std::string& line) { effects_.Warn(line); });
  pending_.erase(restart_group);
  if (restart_group == 0) {
    ranks_.assign(placement_.size(), {});
    is_training_ = is_resizing_ = false;
    deadline_ = kNever;
  }
  wire::Command command;
  wire::RankInfo& info = *command.mutable_start();
  info.set_generation(generation_++);
  info.set_rejoins(restart_group != 0);
  info.set_resumes(identity_.has_value());
  info.set_has_saved(saved_steps_ > 0);
  if (identity_) {
    info.set_run(identity_->run());
    info.set_data(identity_->data());
  }
  const std::vector<int>& groups = placement_.shape().restart_groups;
  info.mutable_restart_groups()->Add(groups.begin(), groups.end());
  if (placement_.is_elastic()) info.set_elastic_size(placement_.size());
  for (const int rank : placement_.RanksOf(restart_group)) {
    const std::string& host = placement_.HostOf(rank);
    ranks_[rank] = {host.empty() ? Rank::kIdle : Rank::kRunning, host,
                    info.generation(), now_};
    info.set_rank(rank);
    info.set_one_host(host == "localhost");
    Send(rank, command);
  }
  if (!placement_.is_elastic() || info.generation() == 0) return;
  std::vector<std::string> used;
  for (const Rank& rank : ranks_) {
    if (!rank.host.empty()) used.push_back(rank.host);
  }
  effects_.Warn(fmt::format("the job now has {} process{}, on {}", used.size(),
                            used.size() == 1 ? "" : "es",
                            fmt::join(used, ", ")));
}

void RestartPolicy::Meet() {
  std::vector<int> waiting;
  std::vector<int> missing;
  bool is_overdue = false;
  for (int rank = 0; rank < std::ssize(ranks_); ++rank) {
    const Rank& own = ranks_[rank];
    if (!own.host.empty() && !own.card) missing.push_back(rank);
    if (own.state != Rank::kRunning || !own.waits_for_cards) continue;
    waiting.push_back(rank);
    is_overdue |= now_ >= own.began + timeout_;
  }
  if (!missing.empty() && (loss_ || error_) && !is_training_) {
    // Those that wait have nothing to report.
    for (const int rank : waiting) Signal(rank, SIGKILL);
    for (const int rank : waiting) ranks_[rank].has_reported = true;
  } else if (!missing.empty() && is_overdue) {
    Lose(missing[0],
         fmt::format("{} has not come to the start within {:g} s; check that "
                     "host, or raise cluster {{ timeout_s }}",
                     Name(missing[0]), SecondsIn(timeout_)));
  }
  if (!missing.empty() || waiting.empty()) return;
  wire::Command command;
  for (const Rank& rank : ranks_)
    command.mutable_cards()->add_cards(rank.card.value_or(""));
  for (const int rank : waiting) {
    ranks_[rank].waits_for_cards = false;
    Send(rank, command);
  }
}

void RestartPolicy::Connect(const std::string& host, Host::State state) {
  hosts_[host].state = state;
  hosts_[host].due =
      now_ + (state == Host::kLastTry ? kTimeToReconnect : kTimeToConnect);
  effects_.Connect(host, placement_.NeedsData(host));
}

void RestartPolicy::End(int restart_group) {
  wire::Command ping;
  ping.set_ping(true);
  for (const int rank : placement_.RanksOf(restart_group)) {
    Rank& own = ranks_[rank];
    if (own.state != Rank::kRunning) continue;
    Signal(rank, SIGKILL);
    Host& host = hosts_[own.host];
    if (host.due == kNever) {
      host.due =
          now_ + (placement_.is_elastic() ? kElasticPatience : kTimeToPong);
      Send(rank, ping);
    }
    own.state = Rank::kEnding;
    own.due = now_ + timeout_ + kTimeToReconnect;
  }
}

void RestartPolicy::EndWithin(Duration time) {
  deadline_ = std::min(deadline_, now_ + time);
}

void RestartPolicy::AnnounceDeparture(int rank) {
  wire::Command command;
  command.mutable_departure()->set_rank(rank);
  command.mutable_departure()->set_generation(ranks_[rank].generation);
  for (int each = 0; each < (rank == 0 ? std::ssize(ranks_) : 1); ++each)
    Send(each, command);
}

void RestartPolicy::Signal(int rank, int number) {
  wire::Command command;
  command.set_signal(number);
  Send(rank, command);
}

void RestartPolicy::Send(int rank, wire::Command command) {
  command.set_rank(rank);
  if (ranks_[rank].state == Rank::kRunning)
    effects_.Send(ranks_[rank].host, command);
}

bool RestartPolicy::Any(Rank::State state, int restart_group) const {
  return std::ranges::any_of(placement_.RanksOf(restart_group), [&](int rank) {
    return ranks_[rank].state == state;
  });
}

bool RestartPolicy::awaits_host() const {
  // An elastic job does not wait for a newcomer to make up for a loss.
  const bool is_urgent = generation_ > 0 && !pending_.empty();
  return std::ranges::any_of(hosts_, [&](const auto& each) {
    return each.second.state == Host::kLastTry ||
           (each.second.state == Host::kFirstTry && !is_urgent);
  });
}

std::map<int, wire::ProcessRecord> RestartPolicy::Processes() const {
  std::map<int, wire::ProcessRecord> records;
  for (int rank = 0; rank < std::ssize(ranks_); ++rank) {
    const Rank& own = ranks_[rank];
    if (own.host.empty()) continue;
    if (own.state != Rank::kRunning || own.record.pid() == 0) return {};
    records[rank] = own.record;
  }
  return records;
}

bool RestartPolicy::is_over() const {
  return is_ending() && !Any(Rank::kRunning) && !Any(Rank::kEnding);
}

int RestartPolicy::Result() const {
  if (loss_) std::rethrow_exception(loss_);
  if (error_) std::rethrow_exception(error_);
  if (finished_ && stop_ == 0) return 0;
  return signal_ != 0 ? signal_ : stop_;
}

std::string RestartPolicy::Name(int rank) const {
  const Rank& own = ranks_[rank];
  return fmt::format("rank {} (pid {}{})", rank, own.record.pid(),
                     own.host == "localhost" ? "" : " on " + own.host);
}

}  // namespace singa
