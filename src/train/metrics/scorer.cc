#include "train/metrics/scorer.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <utility>

#include "train/metrics/class_scores.h"

namespace singa {
namespace {

MetricValue Score(const char* name, double value, double guess) {
  return {name, "", value, guess};
}

// The rows' probabilities, for the AUC.
class Ranking {
 public:
  explicit Ranking(const ScoreRequest& request) : request_(request) {}

  void Add(std::span<const float> probabilities) {
    if (!request_.measures_auc) return;
    // A NaN could not be sorted.
    for (const float each : probabilities)
      probabilities_.push_back(ArgSort::Key(each));
  }

  // Adds the mean AUC of the columns from `first` to `end` that have one, and
  // forgets the rows.
  void Take(int64_t first, int64_t end, const auto& is_positive,
            const WorkerSums& workers, Scores& scores) {
    double sum = 0;
    double columns = 0;
    for (int64_t column = first; request_.measures_auc && column < end;
         ++column) {
      std::array<std::vector<double>, 2> by_label;
      for (int64_t row = 0; row < std::ssize(probabilities_) / request_.width;
           ++row)
        by_label[is_positive(row, column) ? 1 : 0].push_back(
            probabilities_[row * request_.width + column]);
      if (const std::optional<double> area =
              AreaUnderCurve(by_label, workers)) {
        sum += *area;
        ++columns;
      }
    }
    probabilities_.clear();
    if (columns > 0) scores.values.push_back(Score("auc", sum / columns, 0.5));
  }

 private:
  ScoreRequest request_;
  std::vector<float> probabilities_;
};

// Counts and sends only the pairs of label and prediction that occur, so any
// number of classes will do.
class ClassScorer final : public Scorer {
 public:
  ClassScorer(const ScoreRequest& request, const InputMetadata& labels)
      : request_(request), metadata_(labels), ranking_(request) {}

  void Add(const ScoredRow& row) override {
    ++pairs_[{row.label, row.best}];
    ranking_.Add(row.outputs);
    if (request_.measures_auc)
      labels_.push_back(static_cast<int32_t>(row.label));
  }

  Scores Take(const WorkerSums& workers) override {
    Scores scores{.cells = TakeCells(workers)};
    if (scores.cells.empty()) return scores;
    ClassCounts model;
    for (const auto& [label, prediction, rows] : scores.cells)
      model.Add(label, prediction, rows);
    const ClassCounts guess = model.Guessing();
    const bool has_two = request_.width == 2;
    const int64_t positive = metadata_.positive_class;
    const auto f1 = [&](const ClassCounts& counts) {
      return has_two ? counts.F1(positive) : counts.MacroF1();
    };
    scores.values = {Score("accuracy", model.Accuracy(),
                           model.ShareOfCommonest(request_.top)),
                     Score("balanced_accuracy", model.BalancedAccuracy(),
                           guess.BalancedAccuracy()),
                     Score("f1", f1(model), f1(guess))};
    ranking_.Take(
        has_two ? positive : 0, has_two ? positive + 1 : request_.width,
        [&](int64_t row, int64_t column) { return labels_[row] == column; },
        workers, scores);
    labels_.clear();
    // A text's classes are bytes, whose numbers would mean nothing to a reader.
    if (metadata_.recipe.vocabulary.empty())
      scores.classes.commonest = metadata_.ClassName(model.Commonest());
    if (has_two) scores.classes.positive = metadata_.ClassName(positive);
    return scores;
  }

 private:
  std::vector<Confusion::Cell> TakeCells(const WorkerSums& workers) {
    std::vector<double> own;
    for (const auto& [pair, count] : std::exchange(pairs_, {})) {
      for (const int64_t number : {pair.first, pair.second, count})
        own.push_back(static_cast<double>(number));
    }
    const std::vector<double> all = workers.Gather(own);
    const auto at = [&](size_t i) { return static_cast<int64_t>(all[i]); };
    for (size_t i = 0; i < all.size(); i += 3)
      pairs_[{at(i), at(i + 1)}] += at(i + 2);

    std::vector<Confusion::Cell> cells;
    for (const auto& [pair, count] : std::exchange(pairs_, {}))
      cells.push_back({pair.first, pair.second, count});
    return cells;
  }

  ScoreRequest request_;
  const InputMetadata& metadata_;
  std::map<std::pair<int64_t, int64_t>, int64_t> pairs_;
  Ranking ranking_;
  std::vector<int32_t> labels_;  // By row of `ranking_`.
};

// A probability or a target of 0.5 or more is yes. A row is accurate if all its
// answers are right. The other scores are means over the labels.
class YesNoScorer final : public Scorer {
 public:
  explicit YesNoScorer(const ScoreRequest& request)
      : width_(request.width), counts_(4 * width_), ranking_(request) {}

  void Add(const ScoredRow& row) override {
    bool is_right = true;
    for (int64_t i = 0; i < width_; ++i) {
      const bool label = row.targets[i] >= 0.5F;
      const bool answer = row.outputs[i] >= 0.5F;
      ++counts_[4 * i + (label ? 2 : 0) + (answer ? 1 : 0)];
      is_right &= label == answer;
      labels_.push_back(label);
    }
    right_rows_ += is_right ? 1 : 0;
    ranking_.Add(row.outputs);
  }

  Scores Take(const WorkerSums& workers) override {
    std::vector<double> counts =
        std::exchange(counts_, std::vector<double>(4 * width_));
    workers.Sum(counts);
    const double rows =
        std::accumulate(counts.begin(), counts.begin() + 4, 0.0);
    if (rows == 0) return {};
    MetricValue balanced = Score("balanced_accuracy", 0, 0);
    MetricValue f1 = Score("f1", 0, 0);
    std::vector<bool> guessed;
    const auto width = static_cast<double>(width_);
    for (int64_t i = 0; i < width_; ++i) {
      ClassCounts model;
      for (int cell = 0; cell < 4; ++cell)
        model.Add(cell / 2, cell % 2, std::llround(counts[4 * i + cell]));
      const ClassCounts guess = model.Guessing();
      guessed.push_back(model.Commonest() == 1);
      balanced.value += model.BalancedAccuracy() / width;
      *balanced.guess += guess.BalancedAccuracy() / width;
      f1.value += model.F1(1) / width;
      *f1.guess += guess.F1(1) / width;
    }
    std::vector<double> right{std::exchange(right_rows_, 0), 0};
    for (auto row = labels_.begin(); row != labels_.end(); row += width_)
      right[1] += std::equal(guessed.begin(), guessed.end(), row) ? 1 : 0;
    workers.Sum(right);
    Scores scores{
        {Score("accuracy", right[0] / rows, right[1] / rows), balanced, f1}};
    ranking_.Take(
        0, width_,
        [&](int64_t row, int64_t column) -> bool {
          return labels_[row * width_ + column];
        },
        workers, scores);
    labels_.clear();
    return scores;
  }

 private:
  int64_t width_;
  std::vector<double> counts_;  // (width, label, answer)
  double right_rows_ = 0;
  std::vector<bool> labels_;  // (rows, width)
  Ranking ranking_;
};

// Each score is a mean over the targets. Always guessing answers a target's
// median for the MAE, and its mean for R^2.
class ValueScorer final : public Scorer {
 public:
  explicit ValueScorer(int64_t width) : columns_(width) {}

  void Add(const ScoredRow& row) override {
    for (size_t i = 0; i < columns_.size(); ++i) {
      const double error = double{row.outputs[i]} - row.targets[i];
      columns_[i].errors[0] += std::abs(error);
      columns_[i].errors[1] += error * error;
      columns_[i].targets.push_back(row.targets[i]);
    }
  }

  Scores Take(const WorkerSums& workers) override {
    MetricValue mae = Score("mae", 0, 0);
    MetricValue r2 = Score("r2", 0, 0);
    const auto width = static_cast<double>(columns_.size());
    double rows = 0;
    for (Column& kept : columns_) {
      Column column = std::exchange(kept, {});
      workers.Sum(column.errors);
      std::vector<double> targets =
          workers.Gather({column.targets.begin(), column.targets.end()});
      if (targets.empty()) return {};
      rows = static_cast<double>(targets.size());
      // Sums in sorted order are the same on every layout.
      std::sort(targets.begin(), targets.end());
      const double median = targets[targets.size() / 2];
      const double mean =
          std::accumulate(targets.begin(), targets.end(), 0.0) / rows;
      double spread = 0;
      double squares = 0;
      for (const double target : targets) {
        spread += std::abs(target - median);
        squares += (target - mean) * (target - mean);
      }
      mae.value += column.errors[0] / rows / width;
      *mae.guess += spread / rows / width;
      // A target that never varies counts 1 if it is met exactly, and else 0.
      if (targets.front() < targets.back()) {
        r2.value += (1 - column.errors[1] / squares) / width;
      } else if (column.errors[1] == 0) {
        r2.value += 1 / width;
      }
    }
    return rows > 1 ? Scores{{mae, r2}} : Scores{{mae}};
  }

 private:
  struct Column {
    std::vector<double> errors{0, 0};  // Sums of the absolute and the squared.
    std::vector<float> targets;
  };

  std::vector<Column> columns_;
};

}  // namespace

std::vector<std::string> ScoreRequest::Names() const {
  if (answer == Answer::kValues) return {"mae", "r2"};
  std::vector<std::string> names{"accuracy", "balanced_accuracy", "f1"};
  if (measures_auc) names.emplace_back("auc");
  return names;
}

std::unique_ptr<Scorer> Scorer::Make(const ScoreRequest& request,
                                     const InputMetadata& labels) {
  if (request.answer == Answer::kClass)
    return std::make_unique<ClassScorer>(request, labels);
  if (request.answer == Answer::kYesOrNo)
    return std::make_unique<YesNoScorer>(request);
  return std::make_unique<ValueScorer>(request.width);
}

ScoreRequest ScoreRequestOf(const Plan& plan, const PredictionPort& port) {
  const Comparison& compared =
      plan.metrics[port.metric].spec.comparison.value();
  return {compared.answer, compared.width, compared.top, port.measures_auc};
}

}  // namespace singa
