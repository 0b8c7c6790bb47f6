#include "train/metrics/early_stopping.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "report/figures.h"
#include "train/metrics/intervals.h"
#include "train/metrics/scorer.h"

namespace singa {

void CheckEarlyStopping(const Job& job, const RunPlan& plan) {
  const JobProto& conf = job.proto();
  if (!conf.has_early_stopping()) return;
  if (!plan.validation) {
    throw job.Error(
        conf, "early_stopping",
        fmt::format("early_stopping needs validations, but validate_freq is {} "
                    "and validate_steps is {}; give the job validation data, "
                    "and for example validate_freq: 100 validate_steps: -1",
                    conf.validate_freq(), conf.validate_steps()));
  }
  std::set<std::string> names;
  for (const MetricPlan& metric : plan.validation->net.metrics)
    names.insert(metric.spec.name);
  for (const PredictionPort& port : plan.validation->net.predictions) {
    for (const std::string& name :
         ScoreRequestOf(plan.validation->net, port).Names())
      names.insert(name);
  }
  const std::string& wanted = conf.early_stopping().metric();
  if (names.contains(wanted)) return;
  throw job.Error(
      conf.early_stopping(), "metric",
      fmt::format("the metric of early_stopping is \"{}\", but the validation "
                  "net reports {}",
                  wanted,
                  names.empty() ? "none; give it a loss layer"
                                : fmt::format("only \"{}\"; name one of those",
                                              fmt::join(names, "\", \""))));
}

bool EarlyStopping::HigherIsBetter() const {
  const EarlyStoppingProto& conf = job_.early_stopping();
  return conf.has_higher_is_better() ? conf.higher_is_better()
                                     : IsBetterWhenHigher(conf.metric());
}

bool EarlyStopping::Improves(double value,
                             const ValidationRecord::Score& on) const {
  const double gain = HigherIsBetter() ? value - on.value : on.value - value;
  return std::isfinite(value) &&
         (on.step < 0 || gain > job_.early_stopping().min_delta());
}

void EarlyStopping::Judge(const Report& report,
                          ValidationRecord& record) const {
  record.metric = job_.early_stopping().metric();
  record.higher_is_better = HigherIsBetter();
  record.last_step = report.step;
  // A score that the set leaves undefined is no reason to stop.
  const std::optional<double> found = Summarize(report).Find(record.metric);
  if (!found) return;
  const double value = *found;
  if (Improves(value, record.best)) record.best = {report.step, value};
  // A validation that is made only because the run ends here must not move the
  // step at which the run stops if it is extended.
  if (!Intervals(job_).WouldValidate(report.step)) return;
  if (Improves(value, record.mark)) {
    record.mark = {report.step, value};
    record.misses = 0;
  } else {
    ++record.misses;
  }
}

void EarlyStopping::Resume(ValidationRecord& record, int64_t best_step,
                           Log& log) const {
  if (!enabled() || record.metric.empty()) return;
  if (record.metric != job_.early_stopping().metric() ||
      record.higher_is_better != HigherIsBetter()) {
    log.Warning(fmt::format(
        "early_stopping starts over, since the run has so far looked for the "
        "{} {}",
        record.higher_is_better ? "highest" : "lowest", record.metric));
    record = {};
  } else if (record.best.step >= 0 && record.best.step != best_step) {
    log.Warning(fmt::format(
        "the best model ({}) is no longer in the workspace, so the next one to "
        "be validated takes its place",
        BestText(record)));
    record.best = {};
  }
}

bool EarlyStopping::IsOutOfPatience(const ValidationRecord& record) const {
  const EarlyStoppingProto& conf = job_.early_stopping();
  return conf.has_patience() && record.misses >= conf.patience();
}

bool EarlyStopping::TrainingIsOver(const TrainingState& state) const {
  return IsOutOfPatience(state.groups.front().validations) ||
         std::all_of(state.groups.begin(), state.groups.end(),
                     [this](const GroupState& group) {
                       return group.step >= job_.train_steps();
                     });
}

bool EarlyStopping::OwesValidation(const ValidationRecord& record,
                                   int64_t step) const {
  return enabled() && !IsOutOfPatience(record) && record.last_step < step;
}

void EarlyStopping::LogOutcome(const GroupState& end,
                               const std::string& best_path, Log& log) const {
  if (!enabled()) return;
  const ValidationRecord& record = end.validations;
  if (IsOutOfPatience(record) && end.step < job_.train_steps()) {
    log.Info(fmt::format(
        "Stopped early at step {}: the validation {} has not improved {} "
        "time{} in a row, and patience is {}",
        end.step, record.metric, record.misses, record.misses == 1 ? "" : "s",
        job_.early_stopping().patience()));
  }
  if (record.best.step >= 0) {
    log.Info(
        fmt::format("The best model is {} ({})", best_path, BestText(record)));
  } else if (record.last_step >= 0) {
    log.Warning(fmt::format(
        "no validation had a value of {}, so the last model is kept. An auc "
        "needs samples of two classes, and an r2 two samples; validate on more "
        "data, or name another metric in early_stopping",
        record.metric));
  }
}

std::string BestText(const ValidationRecord& record) {
  return fmt::format("step {}, with a validation {} of {:g}", record.best.step,
                     record.metric, record.best.value);
}

}  // namespace singa
