#include "data/dataset/label_range.h"

#include <fmt/format.h>

#include <cmath>

namespace singa {

LabelRange Merge(const LabelRange& earlier, const LabelRange& later) {
  LabelRange range = earlier;
  if (later.least.label < range.least.label) range.least = later.least;
  if (later.greatest.label > range.greatest.label)
    range.greatest = later.greatest;
  return range;
}

std::optional<int32_t> AsLabel(double value) {
  if (value >= INT32_MIN && value <= INT32_MAX && value == std::trunc(value))
    return static_cast<int32_t>(value);
  return std::nullopt;
}

void LabelTracker::Add(int32_t label, int64_t number) {
  const bool first = least_.number == 0;
  if (first || label < least_.label) least_ = {label, number};
  if (first || label > greatest_.label) greatest_ = {label, number};
}

std::optional<LabelRange> LabelTracker::Range(std::string_view path,
                                              std::string_view unit) const {
  if (least_.number == 0) return std::nullopt;
  const auto describe = [&](const Seen& seen) {
    return LabelRange::End{seen.label,
                           fmt::format("{}, {} {}", path, unit, seen.number)};
  };
  return LabelRange{describe(least_), describe(greatest_)};
}

}  // namespace singa
