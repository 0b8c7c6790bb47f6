#include "train/record/checkpointer.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "base/lost_peer.h"
#include "model/checkpoint.h"
#include "train/metrics/early_stopping.h"
#include "train/mirror/second_copies.h"

namespace singa {

Checkpointer::Checkpointer(const Job& job, TrainingSetup& setup,
                           const ParamArrays& store, MetricsFile& metrics,
                           const CheckpointAids& aids, Log& log)
    : job_(job.proto()),
      workspace_(setup.workspace()),
      metrics_(metrics),
      copies_(aids.copies),
      on_saved_(aids.on_saved),
      log_(log),
      model_(setup.plan(), store),
      best_step_(setup.state().groups.front().validations.best.step),
      writer_(std::chrono::duration<double>(job_.checkpoint_interval_s()),
              aids.alarm) {
  if (Snapshot::Bytes(job_, MakeTopology(job), setup.plan(), aids.spare_bytes) >
      0)
    snapshot_.emplace(model_);
  if (!setup.resumed()) return;
  newest_ = setup.start().files.front().path;
  if (setup.ResumesFromBest()) return;
  newest_progress_ = Progress::Of(setup.state());
  if (copies_ != nullptr && copies_->LacksCopy(newest_progress_.step))
    writer_.Start([this] {
      copies_->Replicate(workspace_, newest_progress_.step, newest_);
    });
}

bool Checkpointer::SaveOnce(const TrainingState& state, Kind kind) {
  SaveIfBest(state);
  Await();
  const Progress progress = Progress::Of(state);
  if (kind != Kind::kClock) std::erase(clock_steps_, progress.step);
  if (progress == newest_progress_) return false;
  Write(state, kind);
  return true;
}

// An empty task restarts the writer's interval.
void Checkpointer::Save(const TrainingState& state) {
  if (!SaveOnce(state, Kind::kRoutine)) writer_.Start([] {});
}

void Checkpointer::SaveByClock(const TrainingState& state) {
  if (!SaveOnce(state, Kind::kClock)) writer_.Start([] {});
}

void Checkpointer::SaveLast(const TrainingState& state) {
  SaveOnce(state, Kind::kLast);
  Prune(/*spares_two=*/false);
}

void Checkpointer::SaveIfBest(const TrainingState& state) {
  const GroupState& group = state.groups.front();
  if (group.validations.best.step != group.step || best_step_ == group.step)
    return;
  Await();
  // Any best model that is there was judged by another metric, or is damaged.
  if (best_step_ < 0) {
    workspace_.Reclaim();
    if (const auto moved =
            Workspace::SetAside(workspace_.BestPath(), "earlier"))
      log_.Info("Kept the earlier best model as " + moved->string());
  }
  Write(state, Kind::kBest);
  best_step_ = group.step;
}

void Checkpointer::Write(const TrainingState& state, Kind kind) {
  const int64_t step = state.groups.front().step;
  // A run does not go on until it has something to fall back on, so a disk that
  // cannot take a checkpoint shows at once.
  const bool waits = kind == Kind::kLast || newest_.empty();
  std::shared_ptr<AtomicFile> draft;
  if (waits || !snapshot_ || !snapshot_->Take())
    WithErrorContext(step, [&] { draft = Draft(model_, state, kind); });
  writer_.Start([this, step, state, kind, draft = std::move(draft)]() mutable {
    WithErrorContext(step, [&] {
      if (!draft) draft = Draft(snapshot_.value(), state, kind);
      Commit(*draft, state, kind);
    });
  });
  if (waits) Await();
}

std::unique_ptr<AtomicFile> Checkpointer::Draft(const ArrayReader& source,
                                                const TrainingState& state,
                                                Kind kind) {
  const int64_t step = state.groups.front().step;
  workspace_.Reclaim();
  if (job_.keep_checkpoints() == 1 && step > newest_progress_.step)
    Prune(/*spares_two=*/false);
  // With a tag of its own, the draft of a process that wakes up late is one
  // that the job's restart has cleared away.
  auto draft =
      std::make_unique<AtomicFile>(PathOf(step, kind), AtomicFile::NewTag());
  DraftCheckpoint(draft->draft(), source, state);
  return draft;
}

void Checkpointer::Commit(AtomicFile& draft, const TrainingState& state,
                          Kind kind) {
  const int64_t step = state.groups.front().step;
  const std::string path = PathOf(step, kind);
  // A checkpoint must not be ahead of the reports.
  metrics_.Sync();
  draft.draft().Sync();
  try {
    if (copies_ != nullptr)
      copies_->Replicate(workspace_, kind == Kind::kBest ? kBestFile : step,
                         draft.draft_path());
  } catch (const PeerReplaced& error) {
    if (kind == Kind::kRoutine || kind == Kind::kClock) {
      return log_.Warning(fmt::format(
          "no checkpoint at step {}, since no other host can take a copy: {}",
          step, error.what()));
    }
    // There will be no other chance to save this model.
    log_.Warning(
        fmt::format("{} gets no second copy, so only this host has it: {}",
                    path, error.what()));
  }
  if (kind != Kind::kBest && step != newest_progress_.step)
    MakeWayForCheckpoint(workspace_, step, log_);
  draft.Commit();
  newest_ = path;
  if (kind == Kind::kBest) {
    log_.Info(fmt::format("best model to {} ({})", path,
                          BestText(state.groups.front().validations)));
    return;
  }
  if (kind == Kind::kClock && step != newest_progress_.step)
    clock_steps_.push_back(step);
  newest_progress_ = Progress::Of(state);
  if (on_saved_) on_saved_(newest_progress_.all_steps);
  log_.Info("checkpoint to " + path);
  Prune(/*spares_two=*/true);
}

void Checkpointer::Prune(bool spares_two) {
  if (!job_.has_keep_checkpoints()) return PruneClockCheckpoints();
  const int keep = std::max(job_.keep_checkpoints(), spares_two ? 2 : 1);
  pruner_.Prune(workspace_, newest_progress_.step, keep);
  if (copies_ != nullptr) copies_->Prune(newest_progress_.step, keep);
}

void Checkpointer::PruneClockCheckpoints() {
  for (; clock_steps_.size() > 2; clock_steps_.pop_front()) {
    std::error_code ignored;
    std::filesystem::remove(workspace_.CheckpointPath(clock_steps_.front()),
                            ignored);
    if (copies_ != nullptr) copies_->Remove(clock_steps_.front());
  }
}

void Checkpointer::WithErrorContext(int64_t step,
                                    const std::function<void()>& action) const {
  const auto text_of = [&](const std::exception& error) {
    return fmt::format("no checkpoint at step {}: {}. {}", step, error.what(),
                       WhatIsLeft(step));
  };
  try {
    action();
  } catch (const NotFiniteError& error) {
    throw DivergedAt(step, error.what(), WhatIsLeft(step));
  } catch (const LostPeerError& error) {
    throw LostPeerError(text_of(error));
  } catch (const std::runtime_error& error) {
    throw RunError(text_of(error));
  }
}

std::filesystem::path Checkpointer::PathOf(int64_t step, Kind kind) const {
  return kind == Kind::kBest ? workspace_.BestPath()
                             : workspace_.CheckpointPath(step);
}

std::string Checkpointer::WhatIsLeft(int64_t step) const {
  if (newest_.empty())
    return "There is no checkpoint yet; checkpoint_freq asks for regular ones";
  if (step != newest_progress_.step)
    return "The last good checkpoint is " + newest_;
  const auto older = FindCheckpointBefore(workspace_, step);
  return fmt::format("The checkpoint {} holds the state before this step{}",
                     newest_, older ? "; the one before it is " + *older : "");
}

std::string Checkpointer::RetreatFrom(int64_t step) {
  if (step != newest_progress_.step) return WhatIsLeft(step);
  const auto older = FindCheckpointBefore(workspace_, step);
  const auto moved =
      older ? Workspace::SetAside(workspace_.CheckpointPath(step), "diverged")
            : std::nullopt;
  if (!older || !moved) return WhatIsLeft(step);
  if (copies_ != nullptr) copies_->Withdraw(step);
  return fmt::format(
      "The checkpoint of this step is kept as {}. The last good checkpoint is "
      "{}",
      moved->string(), *older);
}

// A GPU's loss is not looked at in every step.
RunError Checkpointer::DivergedAt(int64_t step, std::string_view problem,
                                  std::string_view what_is_left) const {
  return RunError{fmt::format(
      "training diverged at {}step {}: {} (NaN or infinite); lower the "
      "learning rate (base_lr), or scale the inputs with mean_value and "
      "std_value. {}",
      UsesGpus(job_, kMaxWorkers) ? "or before " : "", step, problem,
      what_is_left)};
}

}  // namespace singa
