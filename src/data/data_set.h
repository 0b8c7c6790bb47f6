// Checked samples that can be read in any order, whatever their format.

#ifndef SINGA_DATA_DATA_SET_H_
#define SINGA_DATA_DATA_SET_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/shape.h"
#include "data/element.h"
#include "data/label_range.h"

namespace singa {

// What a reader is told about one file.
struct ReadOptions {
  std::string path;
  std::string label_path;  // IDX only; may be empty.
  Shape shape;             // Of one sample; empty if the job gives none.
  std::string separators;  // CSV only; empty if the job gives none.
  bool has_label = true;   // CSV only.
  // The most bytes that each ByteStore may keep in memory.
  int64_t memory_limit = 0;
  // CSV and kvfile only: what follows the first sample is ignored.
  bool first_only = false;
};

struct DataSummary {
  int64_t samples = 0;  // At least 1.
  Shape shape;
  std::optional<LabelRange> labels;
  int64_t memory_bytes = 0;
  bool in_memory = true;
  // The samples up to the end of each file; may be empty if there is only one.
  std::vector<int64_t> file_ends = {};
};

struct Sample {
  Element type = Element::kUint8;
  const std::byte* values = nullptr;  // As many as the shape has, all finite.
  int32_t label = 0;
};

class DataSet {
 public:
  virtual ~DataSet() = default;

  [[nodiscard]] const DataSummary& summary() const { return summary_; }

  // The values may lie in `scratch`. Thread-safe. Labels come from a copy made
  // when they were checked, so a file that changes cannot alter them.
  virtual Sample Get(int64_t index, std::vector<std::byte>& scratch) const = 0;

 protected:
  explicit DataSet(DataSummary summary) : summary_(std::move(summary)) {}

 private:
  DataSummary summary_;
};

// One or more sets of the same shape, end to end.
std::unique_ptr<DataSet> Concatenate(
    std::vector<std::unique_ptr<DataSet>> parts);

// The end of a message about a sample of `found` values that does not fit the
// job's `shape`, which may be empty.
std::string ShapeMismatchText(int64_t found, const Shape& shape);

}  // namespace singa

#endif  // SINGA_DATA_DATA_SET_H_
