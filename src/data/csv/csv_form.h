// How the rows of one CSV file are read, and what a block of them gives.

#ifndef SINGA_DATA_CSV_CSV_FORM_H_
#define SINGA_DATA_CSV_CSV_FORM_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "data/csv/csv_head.h"
#include "data/dataset/data_set.h"
#include "data/dataset/dataset_metadata.h"

namespace singa {

struct CsvForm {
  // Special values of `slots`. Any other is an index into a row of the features
  // and then the targets.
  static constexpr int32_t kClass = -1;
  static constexpr int32_t kIgnored = -2;

  // Throws InputError. `options` must outlive the form.
  static CsvForm Of(const CsvHead& head, const ReadOptions& options);

  [[nodiscard]] int64_t features() const {
    return std::ssize(columns.features);
  }
  [[nodiscard]] int64_t targets() const {
    return label_kind == LabelKind::kRealValue ? std::ssize(columns.labels) : 0;
  }
  // Such as `a.csv, line 7, column 2 ("age")`, for the column at `place`.
  [[nodiscard]] std::string Place(int64_t line, int64_t place) const;

  const ReadOptions& options;
  std::string separators;
  TableSchema columns;
  std::vector<int32_t> slots;  // By column.
  LabelKind label_kind;
  int64_t first_line;  // The line of the first sample.
};

// What the numbers of a file have shown of its decimal mark.
struct DecimalMark {
  char mark = 0;  // 0 until a number has had one.
  // False while every comma could be a thousands separator, as in 1,234.
  bool certain = false;
};

}  // namespace singa

#endif  // SINGA_DATA_CSV_CSV_FORM_H_
