// Tells what a CSV cell holds, and reads its number.

#ifndef SINGA_DATA_DATASET_CELL_H_
#define SINGA_DATA_DATASET_CELL_H_

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace singa {

// The start of `text` in quotes, with whatever is invisible spelt out.
std::string QuoteText(std::string_view text);

// `text` in lower case. Changes only ASCII letters.
std::string LowerCase(std::string text);

// The cell's value. Nothing unless all of `text` is a finite float.
std::optional<float> ParseCsvValue(std::string_view text);

// The cell's label. Nothing unless all of `text` is a whole number, such as "2"
// or "2.0".
std::optional<int32_t> ParseCsvLabel(std::string_view text);

// Whether `text` can only be a column's name: it is no number in any notation,
// nor numbers that another separator divides.
bool IsCsvHeading(std::string_view text);

// Whether `text` is a number with either decimal mark, finite or not.
bool IsCsvNumber(std::string_view text);

// Whether `text` is empty, or is a marker of a missing value, such as "NA".
bool IsCsvMissing(std::string_view text);

// The cause and the remedy, if `text` is no number because of how the file is
// encoded, divided or formatted.
std::optional<std::string> ExplainGarbledCell(std::string_view text,
                                              std::string_view separators);

}  // namespace singa

#endif  // SINGA_DATA_DATASET_CELL_H_
