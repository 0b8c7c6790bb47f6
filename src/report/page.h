// report.html: one file that shows a run, with no script and no link.

#ifndef SINGA_REPORT_PAGE_H_
#define SINGA_REPORT_PAGE_H_

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/shape.h"
#include "report/history.h"
#include "report/measurements.h"

namespace singa {

// A layer of the training net.
struct ReportedLayer {
  enum class Kind { kInput, kLearns, kPlain, kLoss };

  std::string name;
  std::string type;
  Kind kind = Kind::kPlain;
  std::vector<Shape> outputs{};
  int64_t params = 0;
  // The earlier layers whose values it reads, and those whose labels it reads.
  std::vector<int> sources{}, label_sources{};
};

// All that the page shows, apart from the metrics.
struct RunDescription {
  enum class Status { kTraining, kFinished, kStopped, kDiverged, kFailed };

  std::string name;
  Status status = Status::kTraining;
  int64_t step = 0;
  int64_t train_steps = 0;
  // With early stopping: "step 40, with a validation loss of 0.31".
  std::string best_model;
  int64_t batch_size = 0;
  int groups = 1;
  int workers = 1;  // Workers in a group.
  bool has_servers = false;
  std::string updater;
  Curve learning_rate;
  int64_t params = 0;
  std::vector<ReportedLayer> layers;

  std::optional<Confusion> confusion;
  std::string confusion_phase;
  int64_t confusion_step = 0;
  std::vector<std::string> class_names;  // Classes past these have numbers.

  std::map<std::string, ScoredClasses> scored_classes;  // By phase.

  std::optional<TimeProfile> profile;
};

std::string RenderPage(const RunDescription& run, const History& history);

}  // namespace singa

#endif  // SINGA_REPORT_PAGE_H_
