#include "train/reporter.h"

#include <fmt/format.h>

#include <utility>

namespace singa {

void LogEvaluation(const Report& report, Log& log) {
  for (const LayerMetrics& layer : report.layers)
    log.Progress("   " + MetricsText(layer));
}

Reporter::Reporter(Log& log, MetricsFile metrics, const Pace& pace)
    : log_(log), metrics_(std::move(metrics)), pace_(pace) {}

Reporter::~Reporter() { log_.SetStatus(""); }

void Reporter::StepDone(int64_t step, Pace::Clock::time_point begin) {
  constexpr std::chrono::milliseconds kDrawingPeriod(100);
  const Pace::Clock::time_point now = Pace::Clock::now();
  pace_.AddStep(step, begin, now);
  if (now < next_drawing_) return;
  next_drawing_ = now + kDrawingPeriod;
  if (const int width = log_.StatusWidth(); width > 0)
    log_.SetStatus(pace_.Bar(width));
}

void Reporter::Publish(const Report& report) {
  // The file comes first, so that whoever sees a line finds its record.
  metrics_.Append(report);
  if (report.phase != kTrain) {
    log_.Progress(fmt::format("{} @ step {}",
                              report.phase == kTest ? "Test" : "Validation",
                              report.step));
    LogEvaluation(report, log_);
    return;
  }
  for (const LayerMetrics& layer : report.layers) {
    log_.Progress(fmt::format("Train @ step {}  {}  ({})", report.step,
                              MetricsText(layer), pace_.Text()));
  }
}

}  // namespace singa
