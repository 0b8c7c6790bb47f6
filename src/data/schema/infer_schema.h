// Infers from their cells the types and roles of columns that the job leaves
// open.

#ifndef SINGA_DATA_SCHEMA_INFER_SCHEMA_H_
#define SINGA_DATA_SCHEMA_INFER_SCHEMA_H_

#include <memory>

#include "data/schema/cell_survey.h"
#include "data/schema/table_form.h"

namespace singa {

// Fits `form` to the cells that `survey` has seen. Returns whether they would
// then be read in another way.
bool InferTypes(const CellSurvey& survey, TableForm& form);

// `cells`, which `survey` describes, without the features that identify rows or
// are empty, and with the whole schema. Throws InputError if none is left.
std::unique_ptr<DataSet> InferRoles(std::unique_ptr<DataSet> cells,
                                    CellSurvey survey, const TableForm& form);

}  // namespace singa

#endif  // SINGA_DATA_SCHEMA_INFER_SCHEMA_H_
