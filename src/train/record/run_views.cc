#include "train/record/run_views.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <string>
#include <utility>

#include "base/output_file.h"
#include "train/metrics/early_stopping.h"
#include "train/record/run_facts.h"

namespace singa {
namespace {

using Reason = Arrival::Reason;
using Status = RunFacts::Status;

EventFiles::Scalars ScalarsOf(const Report& report) {
  EventFiles::Scalars scalars;
  for (const MetricValue& metric : Summarize(report).values)
    scalars.emplace_back(metric.name, metric.value);
  if (const std::optional<Staleness>& staleness = report.staleness) {
    scalars.emplace_back("staleness", staleness->mean());
    scalars.emplace_back("max_staleness", staleness->most);
  }
  if (report.layers.size() < 2) return scalars;
  for (const LayerMetrics& layer : report.layers) {
    for (const MetricValue& metric : layer.values)
      scalars.emplace_back(
          fmt::format("layers/{}/{}", layer.layer, metric.name), metric.value);
  }
  return scalars;
}

Curve RatesBefore(int64_t end, const Schedule& schedule) {
  const int64_t points = std::min<int64_t>(end, Curve::kMostPoints);
  Curve rates;
  for (int64_t i = 0; i < points; ++i) {
    const int64_t step = i * (end - 1) / std::max<int64_t>(points - 1, 1);
    rates.Add(step, schedule.Rate(step));
  }
  return rates;
}

}  // namespace

RunViews::RunViews(const Job& job, TrainingSetup& setup, Log& log)
    : workspace_(setup.workspace()),
      plan_(setup.plan()),
      log_(log),
      schedule_(job),
      facts_(DescribeRun(job, setup.plan())),
      history_(workspace_.MetricsPath()) {
  facts_.step = setup.state().groups.front().step;
  // The events are to keep what the metrics have kept.
  history_.Update();
  std::map<std::string, int64_t> last_steps;
  for (const auto& [series, line] : history_.last())
    last_steps[series.Name()] = line.step;
  try {
    events_.emplace(workspace_.EventsFolder(), last_steps);
  } catch (const std::runtime_error& error) {
    GiveUpEvents(error);
  }
}

RunViews::~RunViews() {
  // Such as a peer that was lost, or a last checkpoint that was not saved.
  if (facts_.status == Status::kTraining ||
      (facts_.status != Status::kDiverged && std::uncaught_exceptions() > 0))
    facts_.status = Status::kFailed;
  if (WritePage()) log_.Info("The report is " + workspace_.PagePath().string());
}

void RunViews::Show(const Report& report) {
  if (report.group == 0) facts_.step = report.step;
  if (report.confusion) {
    facts_.confusion = report.confusion;
    facts_.confusion_phase = PhaseName(report.phase);
    facts_.confusion_step = report.step;
    facts_.class_names = ClassNamesOf(
        (report.phase == kTest ? plan_.test : plan_.validation).value(),
        report.confusion.value().layer);
  }
  if (!report.profile) return WriteEvent(report);
  facts_.profile = report.profile;
  if (!report.profile.value().is_last) WritePage();
}

void RunViews::Note(const Arrival& arrival) {
  if (arrival.reason == Reason::kTested) facts_.status = Status::kFinished;
  if (arrival.reason == Reason::kStopped) facts_.status = Status::kStopped;
  if (arrival.reason >= Reason::kBadEvaluation)
    facts_.status = Status::kDiverged;
  if (arrival.state.validations.best.step >= 0)
    facts_.best_model = BestText(arrival.state.validations);
  if (facts_.groups == 1)
    facts_.step = std::max(facts_.step, arrival.state.step);
}

void RunViews::WriteEvent(const Report& report) try {
  if (!events_) return;
  EventFiles::Scalars scalars = ScalarsOf(report);
  if (report.phase == kTrain)
    scalars.emplace_back("learning_rate", schedule_.Rate(report.step));
  events_.value().Append(Series{PhaseName(report.phase), report.group}.Name(),
                         report.step, scalars);
} catch (const std::runtime_error& error) {
  GiveUpEvents(error);
}

void RunViews::GiveUpEvents(const std::exception& error) {
  events_.reset();
  log_.Warning(fmt::format("this run writes no more events for TensorBoard: {}",
                           error.what()));
}

bool RunViews::WritePage() try {
  history_.Update();
  facts_.learning_rate = RatesBefore(facts_.step, schedule_);
  AtomicFile file(workspace_.PagePath());
  file.draft().Append(RenderPage(facts_, history_));
  file.CommitUnsynced();
  return true;
} catch (const std::exception& error) {
  if (!std::exchange(page_has_failed_, true))
    log_.Warning(fmt::format("the report is not up to date: {}", error.what()));
  return false;
}

}  // namespace singa
