// Turns a block of CSV rows into samples.

#ifndef SINGA_DATA_CSV_CSV_ROWS_H_
#define SINGA_DATA_CSV_CSV_ROWS_H_

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "data/csv/csv_form.h"

namespace singa {

// All that a block's result depends on, beside its form and its text.
struct CsvPosition {
  int64_t line = 1;
  DecimalMark decimal;
  int64_t gap = 0;  // The first empty line of a file of one column, if any.
};

struct CsvSamples {
  struct Cell {
    std::string text;
    int64_t line = 0;
    int64_t place = 0;
  };

  std::vector<float> values;
  std::vector<float> targets;
  std::vector<int32_t> labels;  // Class numbers, or indices into `classes`.
  std::vector<int64_t> lines;   // The line of each label.
  std::vector<Cell> classes;    // The first cell with each name.
  // The first number with a comma, if the decimal mark was not certain then.
  std::optional<Cell> ambiguous_comma;
  CsvPosition end;
};

// PlainRows::kPadding zero bytes must follow `text`. The values take over the
// memory of `spare`. Throws InputError for the first row that is wrong.
// Thread-safe.
CsvSamples ParseCsvRows(std::string_view text, const CsvForm& form,
                        const CsvPosition& start, std::vector<float> spare);

}  // namespace singa

#endif  // SINGA_DATA_CSV_CSV_ROWS_H_
