#include "train/worker.h"

#include <fmt/format.h>

#include <cmath>
#include <stdexcept>

#include "model/checkpoint.h"
#include "train/magnitudes.h"

namespace singa {
namespace {

bool IsDue(int64_t step, int64_t after, int64_t period) {
  return period > 0 && step >= after && (step - after) % period == 0;
}

}  // namespace

Worker::Worker(const JobProto& job, const Schedule& schedule,
               const RunPlan& plan, const TrainingState& start,
               ParamStore& params, Device& device, Collective& group)
    : job_(job),
      schedule_(schedule),
      table_(plan.params),
      params_(params),
      train_(plan.train.value(), params, device, group),
      step_(start.groups.front().step),
      updates_(start.updates) {
  const GroupState& state = start.groups.front();
  train_.RestoreFrom(state);
  if (plan.validation)
    validation_.emplace(*plan.validation, params, device, group)
        .RestoreFrom(state);
  if (plan.test)
    test_.emplace(*plan.test, params, device, group).RestoreFrom(state);
}

auto Worker::SavingOnFailure(const WorkerServices& services,
                             auto action) const {
  try {
    return action();
  } catch (const std::runtime_error&) {
    try {
      SaveCheckpoint(services);
    } catch (const RunError& second) {
      services.log.Warning(second.what());
    }
    throw;
  }
}

// A checkpoint precedes the tests of its step. So a failure in them costs no
// training, and a resumed run repeats them from the same place in their data.
bool Worker::Run(const WorkerServices& services) {
  while (step_ < job_.train_steps()) {
    if (IsDue(step_, job_.checkpoint_after(), job_.checkpoint_freq()))
      SaveCheckpoint(services);
    if (services.stop.received() != 0 || !EvaluateWhatIsDue(services)) {
      SaveCheckpoint(services);
      return false;
    }
    TrainOneBatch(services);
  }
  SaveCheckpoint(services);
  return EvaluateWhatIsDue(services);
}

bool Worker::EvaluateWhatIsDue(const WorkerServices& services) {
  for (PhaseRunner* runner : DueEvaluations()) {
    if (runner == nullptr) continue;
    const std::optional<Report> report = SavingOnFailure(
        services, [&] { return runner->Evaluate(step_, services.stop); });
    if (!report) return false;
    if (!std::isfinite(Summarize(*report).loss.value_or(0))) {
      SaveCheckpoint(services);
      throw RunError(fmt::format(
          "the {0} loss is not finite (NaN or infinite) at step {1}; check the "
          "values in the {0} data, and that its mean_value and std_value scale "
          "it as in training. If they do, training has diverged: lower the "
          "learning rate (base_lr). {2}",
          PhaseName(report->phase), step_,
          services.checkpointer.WhatIsLeft(step_)));
    }
    SavingOnFailure(services, [&] { services.reporter.Publish(*report); });
  }
  return true;
}

bool Worker::TestIsDue() const {
  return test_ && (step_ == job_.train_steps() ||
                   IsDue(step_, job_.test_after(), job_.test_freq()));
}

std::array<PhaseRunner*, 2> Worker::DueEvaluations() {
  const bool validate =
      step_ != job_.train_steps() &&
      IsDue(step_, job_.validate_after(), job_.validate_freq());
  return {validation_ && validate ? &*validation_ : nullptr,
          test_ && TestIsDue() ? &*test_ : nullptr};
}

void Worker::TrainOneBatch(const WorkerServices& services) {
  const Pace::Clock::time_point begin = Pace::Clock::now();
  SavingOnFailure(services, [&] { train_.LoadBatch(0); });
  train_.net().Run({.step = step_,
                    .learning_rate = schedule_.Rate(step_),
                    .updates = updates_ + 1});
  if (const std::string* layer = train_.DivergedLayer()) {
    throw Diverged(
        fmt::format("the loss of layer \"{}\" is not finite", *layer),
        services.checkpointer.RetreatFrom(step_));
  }

  train_.Advance();
  for (PhaseRunner* runner : DueEvaluations()) {
    if (runner != nullptr) runner->Advance();
  }
  ++updates_;
  const int64_t step = step_++;

  services.reporter.StepDone(step, begin);
  if (!IsDue(step, job_.disp_after(), job_.disp_freq())) return;
  const Report report = train_.TakeReport(step);
  SavingOnFailure(services, [&] { services.reporter.Publish(report); });
  if (job_.debug()) {
    LogMagnitudes(step, train_.plan().net, train_.net(), table_, params_,
                  services.log);
  }
}

void Worker::SaveCheckpoint(const WorkerServices& services) const {
  GroupState group;
  group.step = step_;
  train_.SaveTo(group);
  if (validation_) validation_->SaveTo(group);
  if (test_) test_->SaveTo(group);
  try {
    services.reporter.Sync();
    services.checkpointer.Save(
        {UpdaterType_Name(job_.updater().type()), updates_, {group}});
  } catch (const NotFiniteError& error) {
    throw Diverged(error.what(), services.checkpointer.WhatIsLeft(step_));
  } catch (const RunError& error) {
    throw RunError(fmt::format("no checkpoint at step {}: {}. {}", step_,
                               error.what(),
                               services.checkpointer.WhatIsLeft(step_)));
  }
}

RunError Worker::Diverged(std::string_view problem,
                          std::string_view what_is_left) const {
  return RunError{fmt::format(
      "training diverged at step {}: {} (NaN or infinite); lower the learning "
      "rate (base_lr), or scale the inputs with mean_value and std_value. {}",
      step_, problem, what_is_left)};
}

}  // namespace singa
