#include "init/table_recipe.h"

#include <algorithm>
#include <cmath>

namespace singa {
namespace {

// A tenth of the rows, but no fewer than can judge a model and no more than
// that takes.
double ValidationShare(int64_t rows) {
  if (rows < 100) return 0.2;
  return rows < 200'000 ? 0.1 : rows < 1'000'000 ? 0.05 : 0.02;
}

// More rows support finer ramps. A wide table gets fewer, or none.
int64_t NumberBins(const TableSurvey& table) {
  constexpr int64_t kMostRamps = 1000;
  const TableSchema& schema = table.metadata.columns;
  const int64_t numbers =
      std::ssize(schema.features) -
      std::count_if(schema.encodings.begin(), schema.encodings.end(),
                    [](const ColumnEncoding& own) {
                      return own.type == ColumnType::kCategory;
                    });
  const int64_t bins =
      std::min<int64_t>(std::clamp<int64_t>(table.rows / 500, 8, 48),
                        kMostRamps / std::max<int64_t>(numbers, 1));
  return numbers == 0 || bins < 4 ? 0 : bins;
}

int64_t BatchSize(int64_t rows) {
  if (rows < 128) return 16;
  return rows < 3000 ? 64 : rows < 50'000 ? 128 : 512;
}

// A small table is passed over many times, up to `most`, and a large one a few.
int64_t Epochs(int64_t rows, int64_t batch_size, int64_t most) {
  constexpr int64_t kLeastSteps = 300;
  const auto usual = std::llround(3000 / std::sqrt(static_cast<double>(rows)));
  return std::max(std::clamp<int64_t>(usual, 5, most),
                  kLeastSteps * batch_size / rows);
}

}  // namespace

TableRecipe TableRecipe::For(const TableSurvey& table) {
  const int64_t rows = table.rows;
  const bool is_small = rows < 10'000;
  TableRecipe recipe{.validation_share = ValidationShare(rows),
                     .number_bins = NumberBins(table),
                     .batch_size = BatchSize(rows),
                     .hidden_width = is_small ? 128 : 256,
                     .dropout = is_small ? 0.3 : 0.2,
                     .has_rare_classes = table.commonest_share > 0.8};
  // Yes/no labels tend to be noisy, and with rare classes accuracy would favour
  // never predicting them. Both are trained briefly and judged by the loss,
  // which also keeps their probabilities true.
  const bool gives_odds =
      table.goal == TableGoal::kYesOrNo || recipe.has_rare_classes ||
      (table.goal == TableGoal::kClass && table.metadata.outputs == 2);
  recipe.epochs = Epochs(rows, recipe.batch_size, gives_odds ? 30 : 80);
  recipe.weight_decay = is_small && gives_odds ? 1 : 0.3;
  if (table.goal == TableGoal::kClass && !gives_odds) {
    recipe.metric = "accuracy";
    recipe.label_smoothing = is_small ? 0.1 : 0;
  }

  constexpr int64_t kValidations = 20;
  const double steps = static_cast<double>(recipe.epochs * rows) *
                       (1 - recipe.validation_share) /
                       static_cast<double>(recipe.batch_size);
  recipe.period = std::llround(steps / kValidations);
  // On a few held-out rows, a half-trained model often wins by luck.
  const bool waits = is_small && !gives_odds;
  recipe.first_validation = recipe.period * (waits ? kValidations / 2 : 1);
  return recipe;
}

}  // namespace singa
