// The closing lines of a command, which set each score beside always guessing.

#ifndef SINGA_TRAIN_METRICS_RESULT_LINES_H_
#define SINGA_TRAIN_METRICS_RESULT_LINES_H_

#include <string>
#include <vector>

#include "report/history.h"
#include "train/metrics/report.h"
#include "train/support/log.h"

namespace singa {

// Logs the metrics of `line` that have a guess, if any, as the result of
// `what`, such as "the test".
void LogResult(const std::string& what, const History::Line& line,
               const ScoredClasses& classes, Log& log);
void LogResult(const std::string& what, const std::vector<MetricValue>& metrics,
               const ScoredClasses& classes, Log& log);

}  // namespace singa

#endif  // SINGA_TRAIN_METRICS_RESULT_LINES_H_
