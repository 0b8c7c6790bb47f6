// Tells the user how training goes: log lines, metrics.jsonl, a progress bar.

#ifndef SINGA_TRAIN_REPORTER_H_
#define SINGA_TRAIN_REPORTER_H_

#include <cstdint>

#include "train/log.h"
#include "train/metrics_file.h"
#include "train/pace.h"
#include "train/report.h"

namespace singa {

// The lines under "Test @ step S".
void LogEvaluation(const Report& report, Log& log);

class Reporter {
 public:
  // `log` must outlive this.
  Reporter(Log& log, MetricsFile metrics, const Pace& pace);
  Reporter(const Reporter&) = delete;
  Reporter& operator=(const Reporter&) = delete;
  ~Reporter();

  // Call it after each training step, which began at `begin`.
  void StepDone(int64_t step, Pace::Clock::time_point begin);
  // Throws RunError.
  void Publish(const Report& report);
  // Puts all reports on the disk, so that a checkpoint is not ahead of them.
  void Sync() { metrics_.Sync(); }

 private:
  Log& log_;
  MetricsFile metrics_;
  Pace pace_;
  Pace::Clock::time_point next_drawing_;
};

}  // namespace singa

#endif  // SINGA_TRAIN_REPORTER_H_
