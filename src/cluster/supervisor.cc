#include "cluster/supervisor.h"

#include <fmt/format.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <utility>

#include "base/lost_peer.h"
#include "base/stop_signals.h"
#include "cluster/process_record.h"

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/lsan_interface.h>
#endif

namespace singa {
namespace {

using Clock = std::chrono::steady_clock;

// How long the other children have to end by themselves when the job is lost.
constexpr std::chrono::seconds kGrace{2};
// The status of a child that has filled in the Outcome. No sanitizer uses it.
constexpr int kReported = 99;
// A stopped child is timed in ticks, so that time for which this process was
// stopped too does not count. It gets two timeouts, as its peers need one.
constexpr int kTicksInTimeout = 5;

double Seconds(std::chrono::milliseconds time) {
  return std::chrono::duration<double>(time).count();
}

// The stop signal on which a child with this wait status left at once, or 0.
int StopSignalIn(int status) {
  const int number =
      WIFSIGNALED(status) ? WTERMSIG(status) : WEXITSTATUS(status) - 128;
  return std::ranges::count(kStopSignals, number) > 0 ? number : 0;
}

}  // namespace

Supervisor::Supervisor(std::chrono::milliseconds timeout)
    : timeout_(timeout), self_(getpid()), outcome_(MakeSharedOutcome()) {
  sigemptyset(&awaited_);
  for (const int number : {SIGCHLD, kNoRestartSignal, SIGRTMIN})
    sigaddset(&awaited_, number);
  for (const int number : kStopSignals) {
    struct sigaction action {};
    sigaction(number, nullptr, &action);
    if (action.sa_handler != SIG_IGN) sigaddset(&awaited_, number);
  }
  pthread_sigmask(SIG_BLOCK, &awaited_, &old_mask_);
  // If SIGCHLD were inherited as ignored, no child could be waited for.
  const struct sigaction default_action {};
  sigaction(SIGCHLD, &default_action, &old_child_action_);
}

Supervisor::~Supervisor() {
  EndAll();
  while (TakeSignal(std::chrono::nanoseconds{})) continue;
  sigaction(SIGCHLD, &old_child_action_, nullptr);
  pthread_sigmask(SIG_SETMASK, &old_mask_, nullptr);
}

pid_t Supervisor::Start(int rank, const ChildMain& child_main) {
  std::fflush(nullptr);  // Or the child would write the buffers again.
  const pid_t pid = fork();
  if (pid == 0) RunChild(rank, child_main);
  if (pid < 0) {
    throw RunError(
        fmt::format("cannot start the process of rank {}: {}. Raise cluster {{ "
                    "nworkers_per_procs }} to need fewer processes",
                    rank, std::strerror(errno)));
  }
  running_[rank] = {pid, Clock::now()};
  return pid;
}

void Supervisor::End(int rank) {
  losses_.erase(rank);
  const auto child = running_.find(rank);
  if (child == running_.end()) return;
  kill(child->second.pid, SIGKILL);
  waitpid(child->second.pid, nullptr, 0);
  running_.erase(child);
}

void Supervisor::EndAll() {
  SignalAll(SIGKILL);
  while (!running_.empty()) End(running_.begin()->first);
  losses_.clear();
  deadline_.reset();
  const int stop_signal = finished_ ? outcome_->stop_signal.load() : 0;
  std::construct_at(outcome_.get())->stop_signal = stop_signal;
}

void Supervisor::SaveAndFail(const std::string& cause) {
  failure_ = std::make_exception_ptr(LostPeerError(cause));
  stopping_ = true;
  SignalAll(SIGTERM);
  EndWithin(2 * timeout_ + kGrace);
}

void Supervisor::NoteSilence(int rank) const {
  sigqueue(self_, SIGRTMIN, {.sival_int = rank});
}

void Supervisor::EndChild(const std::exception_ptr& error) noexcept {
  outcome_->Fail(error);
  _exit(kReported);
}

void Supervisor::RunChild(int rank, const ChildMain& child_main) noexcept {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (getppid() != self_) _exit(1);
  pthread_sigmask(SIG_SETMASK, &old_mask_, nullptr);
  try {
    if (const int number = child_main(rank)) outcome_->stop_signal = number;
  } catch (...) {
    outcome_->Fail(std::current_exception());
  }
  std::fflush(nullptr);
#ifdef __SANITIZE_ADDRESS__
  __lsan_do_leak_check();  // _exit would skip it.
#endif
  _exit(kReported);
}

int Supervisor::Wait(const LossHandler& recover) {
  while (true) {
    Reap();
    const bool is_late = deadline_ && Clock::now() >= *deadline_;
    if (is_late && !running_.empty() && !outcome_->failed && early_stop_ == 0) {
      const int rank = running_.begin()->first;
      losses_[0] = fmt::format(
          "{} was still running {:g} s after another had ended, and was "
          "killed; if it was only slow, raise cluster {{ timeout_s }}",
          Name(rank), Seconds(recovered_ && finished_ ? kGrace : timeout_));
    }
    Recover(recover);
    if (running_.empty() || (is_late && deadline_)) break;
    WakeFrozen();
    Sleep();
  }
  // Errors that others report after a crash or an early stop are its effects.
  if (failure_) std::rethrow_exception(failure_);
  if (early_stop_ != 0) return early_stop_;
  outcome_->ThrowError();
  return outcome_->stop_signal;
}

void Supervisor::Recover(const LossHandler& recover) {
  while (!losses_.empty()) {
    // Whoever kills a job on purpose says so first.
    while (TakeSignal(std::chrono::nanoseconds{})) continue;
    const Loss loss{losses_.begin()->first, losses_.begin()->second, finished_};
    losses_.erase(loss.rank);
    const bool has_other_error = outcome_->error != Outcome::Error::kNone &&
                                 outcome_->error != Outcome::Error::kLostPeer;
    if (!failure_ && !has_other_error && (finished_ || !stopping_) &&
        recover(loss)) {
      recovered_ = true;
      continue;
    }
    if (!failure_)
      failure_ = std::make_exception_ptr(LostPeerError(loss.cause));
    EndWithin(kGrace);
  }
}

// SIGCONT goes to no other child: it would cancel the stop that a tracer, such
// as a debugger or a leak checker, is waiting for.
void Supervisor::WakeFrozen() {
  for (auto& [rank, child] : running_) {
    if (child.stopped_ticks && std::exchange(child.must_act, false))
      kill(child.pid, SIGCONT);
  }
}

void Supervisor::Sleep() {
  const bool ticks = std::ranges::any_of(running_, [](const auto& child) {
    return child.second.stopped_ticks.has_value();
  });
  std::optional<std::chrono::nanoseconds> patience;
  if (ticks) patience = timeout_ / kTicksInTimeout;
  if (deadline_) {
    patience = std::clamp(*deadline_ - Clock::now(), {},
                          patience.value_or(Clock::duration::max()));
  }
  if (TakeSignal(patience)) return;
  for (auto& [rank, child] : running_) {
    if (child.stopped_ticks && ++*child.stopped_ticks == 2 * kTicksInTimeout) {
      losses_[rank] = fmt::format(
          "{} has been stopped for {:g} s; to pause a job, stop all of its "
          "processes",
          Name(rank), Seconds(2 * timeout_));
    }
  }
}

bool Supervisor::TakeSignal(std::optional<std::chrono::nanoseconds> patience) {
  const int64_t nanoseconds = patience.value_or(Clock::duration{}).count();
  const timespec left{nanoseconds / std::nano::den,
                      nanoseconds % std::nano::den};
  siginfo_t info{};
  const int number = sigtimedwait(&awaited_, &info, patience ? &left : nullptr);
  if (number == SIGRTMIN) {
    OnSilence(info.si_value.sival_int);
  } else if (number == kNoRestartSignal) {
    stopping_ = true;
  } else if (number > 0 && number != SIGCHLD) {
    stopping_ = true;
    SignalAll(number);
    for (auto& [rank, child] : running_) child.must_act = true;
  }
  return number > 0;
}

void Supervisor::OnSilence(int rank) {
  // A young process is not the one that has been silent.
  if (stopping_ || !running_.contains(rank) ||
      Clock::now() - running_[rank].began < timeout_ / 2)
    return;
  losses_[rank] = fmt::format("{} has been silent for {:g} s", Name(rank),
                              Seconds(timeout_));
}

void Supervisor::Reap() {
  for (auto child = running_.begin(); child != running_.end();) {
    const int rank = child->first;
    const pid_t pid = child->second.pid;
    int status = 0;
    if (waitpid(pid, &status, WNOHANG | WUNTRACED | WCONTINUED) != pid) {
      ++child;
    } else if (WIFSTOPPED(status)) {
      child->second.stopped_ticks = 0;
    } else if (WIFCONTINUED(status)) {
      child->second.stopped_ticks.reset();
    } else {
      child = running_.erase(child);
      OnExit(rank, pid, status);
    }
  }
}

void Supervisor::OnExit(int rank, pid_t pid, int status) {
  if (WIFEXITED(status) && WEXITSTATUS(status) == kReported) {
    if (outcome_->error == Outcome::Error::kLostPeer && early_stop_ == 0)
      losses_.try_emplace(0, outcome_->text.data());
    finished_ |= rank == 0 && !outcome_->failed;
    // A rank that has just come back may not hear of the end.
    EndWithin(outcome_->failed || (finished_ && recovered_) ? kGrace
                                                            : timeout_);
  } else if (const int number = StopSignalIn(status)) {
    early_stop_ = number;
    stopping_ = true;
    SignalAll(number);
    // Ranks that train can save a checkpoint, once they miss this rank.
    EndWithin(has_started() ? 2 * timeout_ + kGrace : kGrace);
  } else if (WIFSIGNALED(status)) {
    const int signal = WTERMSIG(status);
    losses_[rank] = fmt::format(
        "rank {} (pid {}) was killed by signal {} ({}){}", rank, pid, signal,
        strsignal(signal),
        signal == SIGKILL ? ", by someone or because memory ran out" : "");
  } else {
    if (!failure_) {
      failure_ = std::make_exception_ptr(RunError(fmt::format(
          "rank {} (pid {}) exited unexpectedly with status {}; -resume "
          "continues from the newest checkpoint",
          rank, pid, WEXITSTATUS(status))));
    }
    EndWithin(kGrace);
  }
}

void Supervisor::SignalAll(int number) const {
  for (const auto& [rank, child] : running_) kill(child.pid, number);
}

void Supervisor::EndWithin(std::chrono::milliseconds time) {
  deadline_ = std::min(deadline_.value_or(Deadline::max()), DeadlineIn(time));
}

std::string Supervisor::Name(int rank) const {
  return fmt::format("rank {} (pid {})", rank, running_.at(rank).pid);
}

}  // namespace singa
