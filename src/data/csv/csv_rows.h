// Turns a block of CSV rows into samples, and tallies what their cells hold.

#ifndef SINGA_DATA_CSV_CSV_ROWS_H_
#define SINGA_DATA_CSV_CSV_ROWS_H_

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "data/schema/cell_survey.h"
#include "data/schema/table_form.h"

namespace singa {

struct CsvSamples {
  struct NewText {
    size_t column;
    double key;
    SeenCell cell;
  };

  // The features, in one or the other as TableForm::is_wide says.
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
CsvSamples ParseCsvRows(std::string_view text, const TableForm& form,
                        int64_t line, CsvSamples spare);

}  // namespace singa

#endif  // SINGA_DATA_CSV_CSV_ROWS_H_
