// How a table is trained, from its size, its width and its goal.

#ifndef SINGA_INIT_TABLE_RECIPE_H_
#define SINGA_INIT_TABLE_RECIPE_H_

#include <cstdint>
#include <string_view>

#include "init/table_survey.h"

namespace singa {

// The net has two hidden layers, each with batch norm, ReLU and dropout.
struct TableRecipe {
  static TableRecipe For(const TableSurvey& table);

  double validation_share = 0;
  int64_t number_bins = 0;
  int64_t batch_size = 0;
  int64_t epochs = 0;
  int64_t hidden_width = 0;
  double dropout = 0;
  double weight_decay = 0;
  double label_smoothing = 0;
  bool has_rare_classes = false;
  std::string_view metric = "loss";  // For early stopping.
  // In steps: between validations, and before the first.
  int64_t period = 0;
  int64_t first_validation = 0;
};

}  // namespace singa

#endif  // SINGA_INIT_TABLE_RECIPE_H_
