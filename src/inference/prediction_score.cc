#include "inference/prediction_score.h"

#include <fmt/core.h>

#include <cmath>

namespace singa {

void PredictionScore::Add(std::span<const float> outputs, const Batch& batch,
                          int64_t row) {
  const size_t width = outputs.size();
  const bool has_label = !batch.labels.empty();
  if (form_.classifies) {
    if (!has_label || batch.labels[row] < 0) return;
    ++terms_;
    correct_ += BestClass(outputs) == batch.labels[row] ? 1 : 0;
    return;
  }
  if (!form_.predicts_targets || (!has_label && batch.targets.empty())) return;
  if (has_label) {
    targets_.assign(width, static_cast<float>(batch.labels[row]));
  } else {
    const std::span<const float> own =
        batch.targets.subspan(row * width, width);
    targets_.assign(own.begin(), own.end());
    form_.units.Undo(targets_);
  }
  for (size_t i = 0; i < width; ++i, ++terms_) {
    const double error = double{outputs[i]} - targets_[i];
    absolute_ += std::abs(error);
    squared_ += error * error;
  }
}

std::string PredictionScore::Text() const {
  if (terms_ == 0) return "";
  const auto terms = static_cast<double>(terms_);
  if (form_.classifies)
    return fmt::format(": accuracy = {:f}",
                       static_cast<double>(correct_) / terms);
  return fmt::format(
      ": mean absolute error = {:g}, root mean squared error = {:g}",
      absolute_ / terms, std::sqrt(squared_ / terms));
}

}  // namespace singa
