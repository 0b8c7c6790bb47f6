// The formulas of F1, balanced accuracy and AUC.

#ifndef SINGA_TRAIN_METRICS_CLASS_SCORES_H_
#define SINGA_TRAIN_METRICS_CLASS_SCORES_H_

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "train/metrics/worker_sums.h"

namespace singa {

// How many rows have each class as their label, as their prediction, and as
// both. A class that is neither has no entry.
class ClassCounts {
 public:
  void Add(int64_t label, int64_t prediction, int64_t rows);

  [[nodiscard]] int64_t rows() const { return rows_; }
  // The commonest label; of equals, the first. There must be a row.
  [[nodiscard]] int64_t Commonest() const;
  // The counts if the prediction were always Commonest().
  [[nodiscard]] ClassCounts Guessing() const;

  [[nodiscard]] double Accuracy() const;
  // The share of the `top` commonest labels.
  [[nodiscard]] double ShareOfCommonest(int64_t top) const;
  // The mean recall of the labels that occur.
  [[nodiscard]] double BalancedAccuracy() const;
  // The F1 of one class, which is 0 if it has no entry.
  [[nodiscard]] double F1(int64_t label) const;
  // The mean F1 of the classes that have an entry.
  [[nodiscard]] double MacroF1() const;

 private:
  struct Entry {
    int64_t labelled = 0, predicted = 0, right = 0;
  };

  std::map<int64_t, Entry> entries_;
  int64_t rows_ = 0;
};

// The chance that a positive row has a higher score than a negative one, with
// half for a tie; nothing unless both occur. `scores` has this worker's
// negatives, and then its positives. Only the positives travel.
std::optional<double> AreaUnderCurve(
    const std::array<std::vector<double>, 2>& scores,
    const WorkerSums& workers);

}  // namespace singa

#endif  // SINGA_TRAIN_METRICS_CLASS_SCORES_H_
