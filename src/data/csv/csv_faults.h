// The errors for a row of a CSV file that was refused: the place, the value,
// the likely cause and the remedy. `place` is a column index, from 0.

#ifndef SINGA_DATA_CSV_CSV_FAULTS_H_
#define SINGA_DATA_CSV_CSV_FAULTS_H_

#include <cstdint>
#include <string_view>

#include "base/error.h"
#include "data/csv/csv_form.h"
#include "data/csv/csv_splitter.h"

namespace singa {

InputError BadCell(const CsvForm& form, int64_t line, int64_t place,
                   std::string_view cell);

InputError OtherDecimalMark(const CsvForm& form, int64_t line, int64_t place,
                            std::string_view cell);

// `unended` is whether the file stops without ending the row's line.
InputError WrongCellCount(const CsvForm& form, const CsvRow& row, bool unended);

}  // namespace singa

#endif  // SINGA_DATA_CSV_CSV_FAULTS_H_
