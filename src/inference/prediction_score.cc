#include "inference/prediction_score.h"

#include <fmt/core.h>

#include <cmath>

#include "train/metrics/result_lines.h"

namespace singa {

PredictionScore::PredictionScore(const Job& job, const TrainedNet& net)
    : form_(net.output()) {
  ScoreRequest request{.width = form_.width(),
                       .measures_auc = MeasuresAuc(job, form_.width())};
  if (!form_.classifies)
    request.answer = form_.is_yes_or_no ? Answer::kYesOrNo : Answer::kValues;
  scorer_ = Scorer::Make(request, net.input().metadata);
}

void PredictionScore::Add(std::span<const float> outputs, const Batch& batch,
                          int64_t row) {
  const size_t width = outputs.size();
  const bool has_label = !batch.labels.empty();
  if (form_.classifies) {
    if (!has_label || batch.labels[row] < 0) return;
    scorer_->Add({outputs, {}, batch.labels[row], BestClass(outputs)});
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
  scorer_->Add({outputs, targets_});
  for (size_t i = 0; i < width; ++i, ++terms_) {
    const double error = double{outputs[i]} - targets_[i];
    squared_ += error * error;
  }
}

std::string PredictionScore::Finish(Log& log) {
  SoloCollective group;
  const Scores scores = scorer_->Take({group});
  if (scores.values.empty()) return "";
  LogResult("the predictions", scores.values, scores.classes, log);
  const LayerMetrics metrics{"", scores.values};
  if (const std::optional<double> accuracy = metrics.Find("accuracy"))
    return fmt::format(": accuracy = {:f}", *accuracy);
  return fmt::format(
      ": mean absolute error = {:g}, root mean squared error = {:g}",
      metrics.Find("mae").value(),
      std::sqrt(squared_ / static_cast<double>(terms_)));
}

}  // namespace singa
