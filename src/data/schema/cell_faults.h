// Finds the columns of a table whose cells are wrong or in doubt.

#ifndef SINGA_DATA_SCHEMA_CELL_FAULTS_H_
#define SINGA_DATA_SCHEMA_CELL_FAULTS_H_

#include "data/schema/cell_survey.h"
#include "data/schema/table_form.h"

namespace singa {

// Throws one InputError for all such columns, each with its first such cell,
// the likely cause and the remedy. Else adds any warnings to `survey`.
void CheckCells(const TableForm& form, CellSurvey& survey);

}  // namespace singa

#endif  // SINGA_DATA_SCHEMA_CELL_FAULTS_H_
