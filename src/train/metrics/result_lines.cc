#include "train/metrics/result_lines.h"

#include <fmt/core.h>

#include "data/dataset/cell.h"
#include "report/figures.h"

namespace singa {

// No line has the form "name = value", for which scripts search the log.
void LogResult(const std::string& what, const History::Line& line,
               const ScoredClasses& classes, Log& log) {
  if (line.guesses.empty()) return;
  log.Info(fmt::format(
      "Result of {}, beside always guessing{}:", what,
      classes.commonest.empty() ? "" : " " + QuoteText(classes.commonest)));
  for (const auto& [name, value] : line.values) {
    if (!line.guesses.contains(name)) continue;
    const double guess = line.guesses.at(name);
    const std::string title = name == "f1" && !classes.positive.empty()
                                  ? "f1 of " + QuoteText(classes.positive)
                                  : name;
    log.Info(fmt::format(
        "   {:<17} {:>8}  ({}guessing: {})", title, FigureText(name, value),
        IsNoBetter(name, value, guess) ? "no better than " : "",
        FigureText(name, guess)));
  }
  const auto gain = [&](const char* name) {
    return line.guesses.contains(name)
               ? line.values.at(name) - line.guesses.at(name)
               : 0;
  };
  if (!classes.positive.empty() && gain("auc") > 0.1 &&
      gain("balanced_accuracy") < gain("auc") / 2) {
    log.Info(
        fmt::format("The auc shows that the model ranks the rows, though it "
                    "seldom predicts the rarer class. Sort the predictions by "
                    "their column {}, or train with balance_classes: true",
                    QuoteText(classes.positive)));
  }
}

void LogResult(const std::string& what, const std::vector<MetricValue>& metrics,
               const ScoredClasses& classes, Log& log) {
  History::Line line;
  for (const MetricValue& metric : metrics) {
    line.values[metric.name] = metric.value;
    if (metric.guess) line.guesses[metric.name] = *metric.guess;
  }
  LogResult(what, line, classes, log);
}

}  // namespace singa
