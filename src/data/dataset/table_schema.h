// The schema of a table: each column's role, and for each feature its type and
// how its cell becomes values of a sample.

#ifndef SINGA_DATA_DATASET_TABLE_SCHEMA_H_
#define SINGA_DATA_DATASET_TABLE_SCHEMA_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace singa {

enum class ColumnType { kNumber, kCategory, kBoolean, kDate };

inline constexpr int64_t kMaxEmbeddingWidth = 4096;

// A cell that is no category is a number x: 1 or 0 for a boolean, and seconds
// since 1970 in UTC for a date. Its values, computed in doubles, are
//   (x - center) / scale,
//   clamp((x - a) / (b - a), 0, 1) for each two neighbouring `knots` a and b,
//   sin and cos of 2 pi x / period for each of the `periods`,
//   and if `flagged`, whether the cell is missing.
// A category is a code: its index in `categories`, or else their number. Its
// values are a one-hot row, or with `embedding` the code itself.
struct ColumnEncoding {
  bool operator==(const ColumnEncoding&) const = default;

  // How many values the cell becomes, not counting an embedded code.
  [[nodiscard]] int64_t DenseWidth() const;
  [[nodiscard]] int64_t codes() const { return std::ssize(categories) + 1; }

  ColumnType type = ColumnType::kNumber;

  std::optional<double> fill{};  // The x of a missing cell, if one is allowed.
  bool flagged = false;
  double center = 0;
  double scale = 1;
  std::vector<double> knots{};  // Rising. None, or at least two.
  std::vector<double> periods{};
  // For dates that do not start with the year, if the order is known.
  std::optional<bool> day_first{};
  std::vector<std::string> missing_marks{};  // Beside the usual ones.

  // In Unicode's composed form. "" stands for a missing cell.
  std::vector<std::string> categories{};
  // The other ways in which the training data spells them, for exported models.
  std::vector<std::string> spellings{};
  int64_t embedding = 0;  // The width of the vector that the net learns.
};

// All empty for data that is no table. A sample is the dense values of each
// feature in turn, and then the code of each embedded one.
struct TableSchema {
  bool operator==(const TableSchema&) const = default;

  // The names at `places`, or none if the table has no header.
  [[nodiscard]] std::vector<std::string> NamesOf(
      const std::vector<int64_t>& places) const;
  // The name at `place`, or else one such as "column3".
  [[nodiscard]] std::string NameOf(int64_t place) const;
  [[nodiscard]] int64_t Width() const;  // The values of a sample.
  // Whether each feature is a number that becomes one value, and whether that
  // value is the number itself.
  [[nodiscard]] bool KeepsWidth() const;
  [[nodiscard]] bool KeepsValues() const;

  int64_t count = 0;
  std::vector<std::string> names;  // One per column, if there is a header.
  // The columns of each role, from 0. Any other is ignored. Features and labels
  // are in the order of a sample's values and of its targets.
  std::vector<int64_t> features;
  std::vector<int64_t> labels;
  std::vector<int64_t> ids;
  // One for each feature; or none, if each is a number that is taken as it is.
  std::vector<ColumnEncoding> encodings;
};

}  // namespace singa

#endif  // SINGA_DATA_DATASET_TABLE_SCHEMA_H_
