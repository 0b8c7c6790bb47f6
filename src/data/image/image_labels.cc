#include "data/image/image_labels.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "base/error.h"
#include "data/dataset/cell.h"

namespace singa {
namespace {

// Parses a number with a decimal point or comma.
std::optional<float> ParseNumber(std::string text) {
  std::replace(text.begin(), text.end(), ',', '.');
  return ParseCsvValue(text);
}

LabelKind DetectLabelKind(const std::vector<ListedImage>& images,
                          const ReadOptions& options) {
  if (options.label_kind) return *options.label_kind;
  if (images.front().line > 0) {
    const auto is_number = [](const ListedImage& image) {
      return ParseNumber(image.label).has_value();
    };
    return std::all_of(images.begin(), images.end(), is_number)
               ? LabelKind::kClassNumber
               : LabelKind::kClassName;
  }
  // Folders such as 2019 and 2020 are named, not numbered.
  std::set<int32_t> numbers;
  for (const ListedImage& image : images) {
    const std::optional<int32_t> number = ParseCsvLabel(image.label);
    if (!number || *number < 0) return LabelKind::kClassName;
    numbers.insert(*number);
  }
  return options.known != nullptr || *numbers.rbegin() < std::ssize(numbers)
             ? LabelKind::kClassNumber
             : LabelKind::kClassName;
}

}  // namespace

LabelColumn LabelsOfImages(const std::vector<ListedImage>& images,
                           const ReadOptions& options) {
  LabelColumn labels(options.memory_limit);
  if (images.front().label.empty()) return labels;
  const LabelKind kind = DetectLabelKind(images, options);
  labels.targets = kind == LabelKind::kRealValue ? 1 : 0;
  int64_t count = 0;
  for (const ListedImage& image : images) {
    const int64_t number = image.line > 0 ? image.line : ++count;
    if (kind == LabelKind::kClassName) {
      labels.AddNamed(image.label, number,
                      [&] { return image.Place(options.path); });
      continue;
    }
    const std::optional<float> value = ParseNumber(image.label);
    const std::optional<int32_t> label = AsLabel(value.value_or(0.5));
    if (kind == LabelKind::kRealValue && value) {
      labels.AddTargets({&*value, 1});
    } else if (label) {
      labels.Add(*label, number);
    } else {
      throw InputError(fmt::format(
          "{}: the label {} is not {}; correct it, or write label_type: {}",
          image.Place(options.path), QuoteText(image.label),
          value ? "a class number" : "a number",
          value ? "kRealValue or kClassName" : "kClassName"));
    }
  }
  return labels;
}

}  // namespace singa
