// Finds the columns of a CSV file that the job or the training data gives a
// role.

#ifndef SINGA_DATA_CSV_CSV_COLUMNS_H_
#define SINGA_DATA_CSV_CSV_COLUMNS_H_

#include "data/csv/csv_head.h"
#include "data/schema/table_form.h"

namespace singa {

// Follows the columns that `options` knows of, if they fit, and else the job.
// There is at least one feature, and as many as any shape has. `options` must
// outlive the form. Throws InputError.
TableForm ChooseColumns(const CsvHead& head, const ReadOptions& options);

}  // namespace singa

#endif  // SINGA_DATA_CSV_CSV_COLUMNS_H_
