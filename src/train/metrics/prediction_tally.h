// Counts a classifier's predictions by label, over the workers of a group.

#ifndef SINGA_TRAIN_METRICS_PREDICTION_TALLY_H_
#define SINGA_TRAIN_METRICS_PREDICTION_TALLY_H_

#include <cstdint>
#include <map>
#include <utility>
#include <vector>

#include "report/measurements.h"
#include "tensor/collective.h"

namespace singa {

// A tally holds and sends only the pairs that occur, so any number of classes
// will do.
class PredictionTally {
 public:
  void Add(int64_t label, int64_t prediction) {
    ++counts_[{label, prediction}];
  }

  // The counts of the whole group since the last call, by label and prediction.
  // Its `workers` call this together.
  std::vector<Confusion::Cell> Take(Collective& group, int worker, int workers);

 private:
  std::map<std::pair<int64_t, int64_t>, int64_t> counts_;
};

}  // namespace singa

#endif  // SINGA_TRAIN_METRICS_PREDICTION_TALLY_H_
