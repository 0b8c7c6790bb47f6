// Tells what a CSV cell holds, and reads its number.

#ifndef SINGA_DATA_DATASET_CELL_H_
#define SINGA_DATA_DATASET_CELL_H_

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace singa {

// The start of `text` in quotes, with whatever is invisible spelt out.
std::string QuoteText(std::string_view text);

// `text` in lower case. Changes only ASCII letters.
std::string LowerCase(std::string text);

// Whether `text` is UTF-8 without a zero byte.
bool IsUtf8(std::string_view text);
inline constexpr std::string_view kNotUtf8Text =
    "is not UTF-8 text; name the file's character set, as in encoding: "
    "\"windows-1252\" or \"UTF-16LE\", or save it as UTF-8";

// The UTF-8 `text` in Unicode's composed form, with one plain space for each
// run of spaces within it, and no invisible marks. `folds_case` also evens out
// the case of every letter.
std::string NormalText(std::string_view text, bool folds_case = false);

// The cell's value. Nothing unless all of `text` is a finite float.
std::optional<float> ParseCsvValue(std::string_view text);

// The cell's label. Nothing unless all of `text` is a whole number, such as "2"
// or "2.0".
std::optional<int32_t> ParseCsvLabel(std::string_view text);

// Whether `text` is a number with either decimal mark, finite or not.
bool IsCsvNumber(std::string_view text);

// How programs and people mark a missing value.
inline constexpr auto kMissingMarks = std::to_array<std::string_view>(
    {"",        "?",       "NA",     "N/A",      "n/a",      "N/a",
     "#N/A",    "#NA",     "<NA>",   "nan",      "NaN",      "NAN",
     "-nan",    "NaT",     "null",   "NULL",     "Null",     "None",
     "\\N",     "-",       "--",     "–",        "—",        ".",
     "#DIV/0!", "#VALUE!", "#REF!",  "#NUM!",    "#NAME?",   "#NULL!",
     "#NV",     "#N/D",    "#WERT!", "#VALEUR!", "#¡VALOR!", "#¡DIV/0!"});
bool IsCsvMissing(std::string_view text);

}  // namespace singa

#endif  // SINGA_DATA_DATASET_CELL_H_
