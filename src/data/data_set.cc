#include "data/data_set.h"

#include <fmt/format.h>

#include <algorithm>

namespace singa {
namespace {

using Parts = std::vector<std::unique_ptr<DataSet>>;

DataSummary Summarize(const Parts& parts) {
  DataSummary whole;
  whole.shape = parts.front()->summary().shape;
  for (const auto& part : parts) {
    const DataSummary& summary = part->summary();
    whole.samples += summary.samples;
    whole.file_ends.push_back(whole.samples);
    whole.memory_bytes += summary.memory_bytes;
    whole.in_memory = whole.in_memory && summary.in_memory;
    if (summary.labels) {
      whole.labels = whole.labels ? Merge(*whole.labels, *summary.labels)
                                  : *summary.labels;
    }
  }
  return whole;
}

class Concatenation : public DataSet {
 public:
  explicit Concatenation(Parts parts)
      : DataSet(Summarize(parts)), parts_(std::move(parts)) {
    int64_t start = 0;
    for (const auto& part : parts_) {
      starts_.push_back(start);
      start += part->summary().samples;
    }
  }

  Sample Get(int64_t index, std::vector<std::byte>& scratch) const override {
    const auto start =
        std::upper_bound(starts_.begin(), starts_.end(), index) - 1;
    return parts_[start - starts_.begin()]->Get(index - *start, scratch);
  }

 private:
  Parts parts_;
  std::vector<int64_t> starts_;
};

}  // namespace

std::unique_ptr<DataSet> Concatenate(Parts parts) {
  if (parts.size() == 1) return std::move(parts.front());
  return std::make_unique<Concatenation>(std::move(parts));
}

std::string ShapeMismatchText(int64_t found, const Shape& shape) {
  const std::string values =
      fmt::format("{} value{}", found, found == 1 ? "" : "s");
  if (shape.empty()) {
    return fmt::format(
        "{}, but store_conf has no `shape`; write one, such as shape: {}",
        values, found);
  }
  return fmt::format("{}, but shape {} needs {}; correct the file or `shape`",
                     values, ShapeText(shape), CountValues(shape));
}

}  // namespace singa
