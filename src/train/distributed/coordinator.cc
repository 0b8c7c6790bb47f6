#include "train/distributed/coordinator.h"

#include <algorithm>
#include <utility>

#include "base/stop_signals.h"
#include "train/distributed/wire.h"

namespace singa {
namespace {

using Reason = BarrierRequest::Reason;

std::optional<int64_t> StalenessBound(const ClusterProto& cluster) {
  if (!cluster.has_max_staleness()) return std::nullopt;
  return cluster.max_staleness();
}

}  // namespace

Coordinator::Coordinator(const Job& job, Mailbox& mailbox, int workers,
                         const TrainingState& start,
                         GlobalParams& global_params, Recorder& recorder,
                         RejoinTracker& rejoins)
    : job_(job.proto()),
      is_elastic_(job.elastic_size() > 0),
      mailbox_(mailbox),
      workers_(workers),
      global_params_(global_params),
      recorder_(recorder),
      rejoins_(rejoins),
      state_(start),
      groups_(start.groups.size()),
      staleness_limit_(StalenessBound(job_.cluster())),
      warming_up_(!WarmUpIsOver()) {}

bool Coordinator::WarmUpIsOver() const {
  return state_.groups[0].step >=
         std::min(job_.warmup_steps(), job_.train_steps());
}

bool Coordinator::TrainingIsOver() const {
  return EarlyStopping(job_).TrainingIsOver(state_);
}

int Coordinator::Run() {
  for (int group = 0; group < std::ssize(groups_); ++group) {
    if (rejoins_.absent().contains(group)) {
      Lose(group);
    } else {
      Begin(group);
    }
  }
  CatchUp();
  do {
    OnMessage(mailbox_.Next());
  } while (Proceed());

  if (failure_) std::rethrow_exception(failure_);
  for (int group = 0; group < std::ssize(groups_); ++group)
    Release(group, false);
  const int signal = AwaitWorkers();
  return pause_.value().reason == Reason::kTested ? 0 : signal;
}

void Coordinator::OnMessage(const Message& message) {
  if (KindOf(message) == MessageKind::kAlarm) return OnAlarm();
  if (const auto news = rejoins_.OnMessage(message)) {
    for (const int group : news->gone) Lose(group);
    for (const int group : news->back) Admit(group);
    CatchUp();
    if (!news->gone.empty() && TrainingIsOver() && !is_over_) Pause({});
    return;
  }
  const int group = mailbox_.nodes().WorkerAt(message.header.from).group;
  mailbox_.Require(group >= 0 && group < std::ssize(groups_), message);
  Group& own = groups_[group];
  if (own.lost) return;
  switch (KindOf(message)) {
    case MessageKind::kRejoinPoint:
      own.marked = DecodeGroupState(TextOf(message));
      break;
    case MessageKind::kReport:
      OnReport(message);
      own.reported = own.marked;
      break;
    case MessageKind::kReadShard:
      own.requests.push_back(message);
      break;
    case MessageKind::kStatistics:
      own.statistics = message;
      break;
    default:
      mailbox_.Require(
          KindOf(message) == MessageKind::kBarrier && own.statistics, message);
      OnBarrierRequest(group, DecodeBarrierRequest(TextOf(message)));
  }
}

void Coordinator::OnReport(const Message& message) {
  if (failure_) return;
  try {
    recorder_.Publish(DecodeReport(TextOf(message)));
  } catch (const RunError&) {
    failure_ = std::current_exception();
    Pause({Reason::kFailed, {}, ""});
  }
}

void Coordinator::OnAlarm() {
  recorder_.RethrowWriteError();
  if (recorder_.WantsPause()) Pause({});
}

void Coordinator::OnBarrierRequest(int group, const BarrierRequest& request) {
  if (request.reason == Reason::kDiverged)
    throw recorder_.Diverged(group, request);
  Group& own = groups_[group];
  // Checkpoints take the running statistics of whoever trained last, which fit
  // the weights best.
  if (Advance(group, request.state)) {
    const std::span<float> statistics = global_params_.statistics();
    std::ranges::copy(
        mailbox_.Values<float>(own.statistics.value(), statistics.size()),
        statistics.begin());
  }
  own = {};
  own.waiting = true;
  own.finished = request.state.step >= job_.train_steps();
  staleness_limit_.Leave(group);

  CatchUp();
  const bool over = TrainingIsOver();
  if (!own.finished && !over) ready_.push_back(group);
  if (warming_up_ && WarmUpIsOver()) Pause({});
  const bool is_routine = request.reason == Reason::kPauseRequested ||
                          (request.reason == Reason::kFinished && !over);
  if (!is_routine) Pause(request);
}

bool Coordinator::Advance(int group, const GroupState& state) {
  const int64_t steps = state.step - state_.groups[group].step;
  // Checkpoints take the optimiser state of the first parameter server group,
  // or with local steps that of the first group.
  const NodeMap& nodes = mailbox_.nodes();
  if (steps > 0 &&
      (nodes.topology().sharded ? group : nodes.ServerGroupOf(group)) == 0)
    state_.updates += steps;
  state_.groups[group] = state;
  return steps > 0;
}

void Coordinator::Begin(int group) {
  groups_[group] = {};
  const std::string state = Encode(state_.groups[group]);
  for (int index = 0; index < workers_; ++index)
    mailbox_.Send(mailbox_.nodes().Worker({group, index}),
                  {MessageKind::kBegin}, BytesOf(state));
  // The group copies the fixed arrays from group 0 before its first barrier.
  if (group != 0 && global_params_.HasFixed()) Pause({});
}

// A lost group will go on after its last report, so that none is repeated or
// left out.
void Coordinator::Lose(int group) {
  Group& own = groups_[group];
  if (own.reported) Advance(group, *own.reported);
  own.reported.reset();
  own.requests.clear();
  own.lost = own.waiting = true;
  own.joins = false;
  std::erase(ready_, group);
  staleness_limit_.Leave(group);
}

void Coordinator::Admit(int group) {
  if (groups_[group].finished && !is_elastic_) return;
  if (!is_elastic_) return Begin(group);
  groups_[group].joins = true;
  if (!groups_[0].waiting) RequestPause(0);
}

void Coordinator::CatchUp() {
  const GroupState& first = state_.groups[0];
  for (int group = 1; is_elastic_ && group < std::ssize(groups_); ++group) {
    if (!groups_[group].lost) continue;
    if (state_.groups[group].step < first.step)
      state_.groups[group] = {first.step, first.positions, {}};
    if (groups_[group].joins && groups_[0].waiting && !TrainingIsOver())
      Begin(group);
  }
}

void Coordinator::RequestPause(int group) {
  if (!std::exchange(groups_[group].pause_requested, true))
    mailbox_.Send(mailbox_.nodes().Worker({group, 0}), {MessageKind::kPause});
}

void Coordinator::Pause(const BarrierRequest& cause) {
  if (!pause_ || cause.reason > pause_->reason) pause_ = cause;
}

bool Coordinator::Proceed() {
  if (pause_) {
    bool all_wait = true;
    for (int group = 0; group < std::ssize(groups_); ++group) {
      if (groups_[group].waiting) continue;
      all_wait = false;
      if (groups_[0].waiting) {
        for (const Message& request :
             std::exchange(groups_[group].requests, {}))
          RelayFixed(mailbox_, request);
      }
      RequestPause(group);
    }
    if (!all_wait) return true;
    if (!EndPause()) return false;
  }
  ReleaseReadyGroups();
  return true;
}

bool Coordinator::EndPause() {
  global_params_.SyncServerGroups();
  if (mailbox_.nodes().topology().local_steps > 0 && !is_over_ &&
      std::ranges::all_of(state_.groups, [&](const GroupState& group) {
        return group.step >= job_.train_steps();
      }))
    global_params_.AdoptOuterWeights();
  if (!recorder_.Record(pause_.value(), state_)) return false;
  // Group 0 is left with the final test.
  if (TrainingIsOver()) {
    ready_.clear();
    is_over_ = true;
    Release(0, true);
  }
  validating_ = pause_.value().reason == Reason::kValidating;
  warming_up_ = !WarmUpIsOver();
  pause_.reset();
  return true;
}

void Coordinator::ReleaseReadyGroups() {
  for (auto next = ready_.begin(); next != ready_.end();) {
    if ((warming_up_ || validating_) && *next != 0) {
      ++next;
      continue;
    }
    if (!staleness_limit_.TryEnter(*next)) return;
    Release(*next, true);
    next = ready_.erase(next);
  }
}

void Coordinator::Release(int group, bool go_on) {
  if (groups_[group].lost) return;
  groups_[group].waiting = false;
  for (int index = 0; index < workers_; ++index) {
    const NodeId worker = mailbox_.nodes().Worker({group, index});
    mailbox_.Send(worker, {MessageKind::kStatistics},
                  std::as_bytes(global_params_.statistics()));
    mailbox_.Send(worker, {MessageKind::kRelease, go_on ? 1 : 0});
  }
}

// A worker that has failed never leaves: its error ends the job instead.
int Coordinator::AwaitWorkers() {
  int64_t signal = 0;
  std::vector<int> staying;  // Workers, by group.
  staying.reserve(groups_.size());
  for (const Group& group : groups_)
    staying.push_back(group.lost ? 0 : workers_);
  while (std::ranges::max(staying) > 0) {
    const Message message = mailbox_.Next();
    if (const auto news = rejoins_.OnMessage(message)) {
      for (const int group : news->gone) staying[group] = 0;
    } else if (KindOf(message) == MessageKind::kLeft) {
      const int group = mailbox_.nodes().WorkerAt(message.header.from).group;
      mailbox_.Require(group >= 0 && group < std::ssize(staying), message);
      --staying[group];
      // A request to stop outranks one to resize.
      if (message.header.key != 0 && (signal == 0 || signal == kResizeSignal))
        signal = message.header.key;
    }
  }
  return static_cast<int>(signal);
}

}  // namespace singa
