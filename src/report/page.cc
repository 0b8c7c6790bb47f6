#include "report/page.h"

#include <fmt/chrono.h>

#include <array>
#include <cmath>
#include <ctime>

#include "report/sections.h"

namespace singa {
namespace {

struct StatusWords {
  const char* name;
  const char* advice;
};

// By RunDescription::Status.
constexpr std::array<StatusWords, 5> kStatusWords{{
    {"Training", "Reload this page for later results."},
    {"Finished", ""},
    {"Stopped", "-resume continues the job."},
    {"Diverged", "A loss was not finite. The log says what to change."},
    {"Failed", "The log says why."},
}};

void WriteHeading(const RunDescription& run, Markup& page) {
  const StatusWords& status = kStatusWords[static_cast<int>(run.status)];
  page.Nest("header", {}, [&] {
    page.Add("h1", run.name);
    page.Nest("p", {{"id", "status"}}, [&] {
      page.Add("strong", status.name, {{"class", status.name}});
      page.Text(fmt::format(" at step {} of {}. {}", CountText(run.step),
                            CountText(run.train_steps), status.advice));
    });
    if (run.best_model.empty()) return;
    const bool stopped_early =
        run.status == RunDescription::Status::kFinished &&
        run.step < run.train_steps;
    page.Add("p",
             fmt::format("{}The model that is kept is that of {}.",
                         stopped_early ? "Early stopping ended the run. " : "",
                         run.best_model),
             {{"id", "best"}});
  });
}

void WriteTile(const std::string& title, const std::string& value,
               const std::string& remark, Markup& page) {
  page.Nest("div", {}, [&] {
    page.Add("dt", title);
    page.Add("dd", value);
    page.Add("dd", remark, {{"class", "note"}});
  });
}

// Writes the last metrics of each phase, or with early stopping the kept
// model's.
void WriteResults(const RunDescription& run, const History& history,
                  Markup& page) {
  const std::optional<History::Line>& kept = history.kept_validation();
  for (const std::string phase : {"test", "validation", "train"}) {
    const auto last = history.last().find({phase});
    if (last == history.last().end()) continue;
    History::Line line = kept && phase == "validation" ? *kept : last->second;
    if (kept && phase == "test" &&
        run.status == RunDescription::Status::kFinished)
      line.step = kept->step;
    for (const auto& [name, value] : line.values) {
      if (name.ends_with("staleness")) continue;
      WriteTile(fmt::format("{} {}", phase, name),
                name == "accuracy" ? fmt::format("{:.2f}%", 100 * value)
                                   : fmt::format("{:.4g}", value),
                "at step " + CountText(line.step), page);
    }
  }
}

std::string LayoutText(const RunDescription& run) {
  return run.groups == 1 ? CountText(run.workers, "worker")
                         : fmt::format("in 1 of {} groups", run.groups);
}

void WriteSummary(const RunDescription& run, const History& history,
                  Markup& page) {
  page.Nest("dl", {{"id", "summary"}}, [&] {
    WriteResults(run, history, page);
    WriteTile(
        "parameters", CountText(run.params),
        fmt::format("{}, batch {}", run.updater, CountText(run.batch_size)),
        page);
    if (history.seconds() > 0)
      WriteTile("time", SecondsText(history.seconds()), "to the last report",
                page);
    if (!run.profile || run.profile.value().steps == 0) return;
    const TimeProfile& profile = run.profile.value();
    const double seconds = profile.On(Spent::kLayers) +
                           profile.On(Spent::kData) +
                           profile.On(Spent::kWaiting);
    const double speed =
        static_cast<double>(profile.steps * run.batch_size) / seconds;
    WriteTile("samples a second",
              speed < 10 ? fmt::format("{:.2g}", speed)
                         : CountText(std::llround(speed)),
              LayoutText(run), page);
  });
}

}  // namespace

std::string RenderPage(const RunDescription& run, const History& history) {
  Markup title;
  title.Add("title", run.name + " – singa");
  Markup page;
  page.Nest("body", {}, [&] {
    WriteHeading(run, page);
    WriteSummary(run, history, page);
    WriteCurves(run, history, page);
    WriteConfusion(run, page);
    WriteTimes(run, page);
    WriteNet(run, page);
    page.Note(fmt::format("Written by singa on {:%Y-%m-%d at %H:%M:%S} UTC.",
                          fmt::gmtime(std::time(nullptr))));
  });
  return fmt::format(R"(<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
{}
<style>{}</style>
</head>
{}
</html>
)",
                     title.str(), StyleSheet(), page.str());
}

}  // namespace singa
