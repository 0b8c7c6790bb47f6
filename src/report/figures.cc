#include "report/figures.h"

#include <fmt/core.h>

#include <cmath>

namespace singa {
namespace {

bool IsAccuracy(std::string_view metric) {
  return metric == "accuracy" || metric == "balanced_accuracy";
}

}  // namespace

bool IsBetterWhenHigher(std::string_view metric) {
  return IsAccuracy(metric) || metric == "auc" || metric == "f1" ||
         metric == "r2";
}

std::string FigureText(std::string_view metric, double value) {
  if (IsAccuracy(metric)) return fmt::format("{:.2f}%", 100 * value);
  if (IsBetterWhenHigher(metric)) return fmt::format("{:.4f}", value);
  // An error in the data's units, such as a price, keeps its whole digits.
  if (metric == "mae" && std::abs(value) >= 1e3 && std::abs(value) < 1e15)
    return fmt::format("{:.0f}", value);
  return fmt::format("{:.4g}", value);
}

bool IsNoBetter(std::string_view metric, double value, double guess) {
  return IsBetterWhenHigher(metric) ? value <= guess : value >= guess;
}

}  // namespace singa
