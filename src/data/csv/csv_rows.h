// Turns a block of CSV rows into samples, and tallies what their cells hold.

#ifndef SINGA_DATA_CSV_CSV_ROWS_H_
#define SINGA_DATA_CSV_CSV_ROWS_H_

#include <array>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "data/csv/csv_form.h"
#include "data/table/cell_value.h"

namespace singa {

struct CsvCell {
  std::string text;
  int64_t line = 0;  // 0 if there is no such cell.
};

// What the cells of a column hold. Most plain numbers are not counted.
struct ColumnTally {
  // These cover the kinds from `from` to `to`.
  [[nodiscard]] int64_t Count(CellKind from, CellKind to) const;
  [[nodiscard]] CsvCell First(CellKind from, CellKind to) const;

  std::array<int64_t, static_cast<int>(CellKind::kNotUtf8) + 1> counts{};
  std::map<CellKind, CsvCell> first;
  bool is_wide = false;  // Whether a float would round a cell.
  // The texts of a column of categories or classes. A block may repeat them.
  std::vector<std::string> texts;
};

struct CsvSamples {
  struct NewText {
    size_t column;
    double key;
    CsvCell cell;
  };

  // The features, in one or the other as CsvForm::is_wide says.
  std::vector<float> floats;
  std::vector<double> doubles;
  std::vector<double> others;  // The cells of the form's other columns.
  std::vector<int64_t> lines;
  std::vector<std::string> ids;
  std::vector<ColumnTally> tallies;  // By column of the form.
  std::vector<NewText> texts;
  std::vector<int64_t> unlabelled;  // The lines that are left out.
  int64_t gap = 0;  // The first empty line that may stand for a sample.
  int64_t end_line = 0;
};

// `text` starts on `line`, and PlainRows::kPadding zero bytes must follow it.
// The features take over the memory of `spare`. Throws InputError for the first
// row that does not fit the table. Thread-safe.
CsvSamples ParseCsvRows(std::string_view text, const CsvForm& form,
                        int64_t line, CsvSamples spare);

}  // namespace singa

#endif  // SINGA_DATA_CSV_CSV_ROWS_H_
