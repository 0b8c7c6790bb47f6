// How well predictions fit the labels or targets that came with their input.

#ifndef SINGA_INFERENCE_PREDICTION_SCORE_H_
#define SINGA_INFERENCE_PREDICTION_SCORE_H_

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "data/loader/data_loader.h"
#include "inference/output_form.h"

namespace singa {

class PredictionScore {
 public:
  // `form` must outlive this object.
  explicit PredictionScore(const OutputForm& form) : form_(form) {}

  // Takes one time step of `row` of `batch`, with values in the targets' units.
  void Add(std::span<const float> outputs, const Batch& batch, int64_t row);

  // The score for the log, such as ": accuracy = 0.500000", or nothing if
  // nothing could be compared.
  [[nodiscard]] std::string Text() const;

 private:
  const OutputForm& form_;
  int64_t terms_ = 0;
  int64_t correct_ = 0;
  double absolute_ = 0;
  double squared_ = 0;
  std::vector<float> targets_;
};

}  // namespace singa

#endif  // SINGA_INFERENCE_PREDICTION_SCORE_H_
