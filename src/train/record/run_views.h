// Shows a run to people, in TensorBoard's event files and in report.html.

#ifndef SINGA_TRAIN_RECORD_RUN_VIEWS_H_
#define SINGA_TRAIN_RECORD_RUN_VIEWS_H_

#include <exception>
#include <optional>

#include "optim/schedule.h"
#include "report/event_files.h"
#include "report/history.h"
#include "report/page.h"
#include "train/loop/coordinator_client.h"
#include "train/restore/training_setup.h"
#include "train/support/log.h"

namespace singa {

// Nothing here throws. A failure is a warning, since the model matters more.
class RunViews {
 public:
  // Make a RunViews once metrics.jsonl has only what the run goes on from. All
  // arguments must outlive it.
  RunViews(const Job& job, TrainingSetup& setup, Log& log);
  RunViews(const RunViews&) = delete;
  RunViews& operator=(const RunViews&) = delete;
  // Writes report.html, however the run has ended.
  ~RunViews();

  // Takes a report that is in metrics.jsonl, or one with a profile.
  void Show(const Report& report);
  // Notes how far the run is, and whether it is ending.
  void Note(const BarrierRequest& request);

  // Logs the closing lines of a run that has finished.
  void LogResults();

 private:
  void ShowConfusion(const Report& report);
  void WriteEvent(const Report& report);
  // Writes report.html, and returns whether that succeeded.
  bool WritePage();
  void GiveUpEvents(const std::exception& error);

  Workspace& workspace_;
  const RunPlan& plan_;
  Log& log_;
  bool keeps_best_;
  std::optional<Report> unjudged_;  // A validation that may prove the best.
  Schedule schedule_;
  RunDescription description_;
  History history_;
  std::optional<EventFiles> events_;  // Empty once a write has failed.
  bool page_has_failed_ = false;
};

}  // namespace singa

#endif  // SINGA_TRAIN_RECORD_RUN_VIEWS_H_
