// What is taken from the training data and stored with the model, so that other
// data is read in the same way and outputs can be named.

#ifndef SINGA_DATA_DATASET_DATASET_METADATA_H_
#define SINGA_DATA_DATASET_DATASET_METADATA_H_

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/shape.h"
#include "data/dataset/scaling.h"

namespace singa {

enum class LabelKind { kNone, kClassNumber, kClassName, kRealValue };

// How the columns of a table are used. All empty for other data.
struct TableColumns {
  bool operator==(const TableColumns&) const = default;

  // The names at `places`, or none if the table has no header.
  [[nodiscard]] std::vector<std::string> NamesOf(
      const std::vector<int64_t>& places) const;

  int64_t count = 0;
  std::vector<std::string> names;  // One per column, if there is a header.
  // Column indices from 0, in the order of a sample's values and of its
  // targets.
  std::vector<int64_t> features;
  std::vector<int64_t> labels;
};

// The dataset metadata of one input layer. All text is UTF-8.
struct InputMetadata {
  bool operator==(const InputMetadata&) const = default;

  // The name of a class or target; failing that, the class's number, or
  // "value1" for the first target.
  [[nodiscard]] std::string ClassName(int64_t label) const;
  [[nodiscard]] std::string TargetName(int64_t target) const;

  Shape shape;  // The shape of one sample.
  TableColumns columns;

  LabelKind label_kind = LabelKind::kNone;
  // How many classes there are, or how many targets a sample has.
  int64_t outputs = 0;
  // Class names by label. Numbered classes have none unless the job gives them.
  std::vector<std::string> class_names;

  // The scalings are empty unless the layer standardises. The net then learns
  // standardised targets too, so target_scaling.Undo gives its outputs the
  // data's units.
  Scaling scaling;
  Scaling target_scaling;
};

using DatasetMetadata =
    std::map<std::string, InputMetadata>;  // By input layer.

// Convert dataset metadata to and from JSON. Decoding gives nothing for text
// that is not valid metadata.
std::string EncodeDatasetMetadata(const DatasetMetadata& metadata);
std::optional<DatasetMetadata> DecodeDatasetMetadata(std::string_view text);

// `text` with U+FFFD in place of whatever is not UTF-8.
std::string AsUtf8(std::string_view text);

}  // namespace singa

#endif  // SINGA_DATA_DATASET_DATASET_METADATA_H_
