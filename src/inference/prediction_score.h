// How well predictions fit the labels or targets that came with their input.

#ifndef SINGA_INFERENCE_PREDICTION_SCORE_H_
#define SINGA_INFERENCE_PREDICTION_SCORE_H_

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "data/loader/data_loader.h"
#include "inference/trained_net.h"
#include "train/metrics/scorer.h"
#include "train/support/log.h"

namespace singa {

class PredictionScore {
 public:
  // `net` must outlive this object.
  PredictionScore(const Job& job, const TrainedNet& net);

  // Takes one time step of `row` of `batch`, with values in the targets' units.
  void Add(std::span<const float> outputs, const Batch& batch, int64_t row);

  // Logs the scores beside those of always guessing. Returns the end of the
  // last line, such as ": accuracy = 0.500000". Neither has anything if nothing
  // could be compared.
  std::string Finish(Log& log);

 private:
  const OutputForm& form_;
  std::unique_ptr<Scorer> scorer_;
  int64_t terms_ = 0;  // The values in `squared_`.
  double squared_ = 0;
  std::vector<float> targets_;
};

}  // namespace singa

#endif  // SINGA_INFERENCE_PREDICTION_SCORE_H_
