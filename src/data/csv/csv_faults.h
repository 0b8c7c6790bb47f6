// Finds the columns of a CSV file whose cells are wrong or in doubt.

#ifndef SINGA_DATA_CSV_CSV_FAULTS_H_
#define SINGA_DATA_CSV_CSV_FAULTS_H_

#include "data/csv/csv_table.h"

namespace singa {

// Throws one InputError for all such columns, each with its first such cell,
// the likely cause and the remedy. Else adds any warnings to `survey`.
void CheckCells(const CsvForm& form, CsvSurvey& survey);

}  // namespace singa

#endif  // SINGA_DATA_CSV_CSV_FAULTS_H_
