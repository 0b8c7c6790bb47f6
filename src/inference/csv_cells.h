// Cells of a CSV file that people will open in a spreadsheet.

#ifndef SINGA_INFERENCE_CSV_CELLS_H_
#define SINGA_INFERENCE_CSV_CELLS_H_

#include <string>
#include <string_view>

namespace singa {

// `text` in quotes if it needs them, and after an apostrophe if a spreadsheet
// would take it for a formula.
std::string TextCell(std::string_view text);

}  // namespace singa

#endif  // SINGA_INFERENCE_CSV_CELLS_H_
