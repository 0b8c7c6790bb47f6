// What a reader has found in the cells of a table.

#ifndef SINGA_DATA_SCHEMA_CELL_SURVEY_H_
#define SINGA_DATA_SCHEMA_CELL_SURVEY_H_

#include <array>
#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "data/table/cell_value.h"

namespace singa {

struct SeenCell {
  std::string text;
  int64_t line = 0;  // 0 if there is no such cell.
};

// What the cells of a column hold. Most plain numbers are not counted.
struct ColumnTally {
  // These cover the kinds from `from` to `to`.
  [[nodiscard]] int64_t Count(CellKind from, CellKind to) const;
  [[nodiscard]] SeenCell First(CellKind from, CellKind to) const;
  void AddSpelling(std::string_view text);

  std::array<int64_t, static_cast<int>(CellKind::kNotUtf8) + 1> counts{};
  std::map<CellKind, SeenCell> first;
  bool is_wide = false;  // Whether a float would round a cell.
  // The different texts of a column of categories or classes, or the words in
  // one of numbers or dates.
  std::vector<std::string> texts;
  std::set<std::string> spellings;  // As in ColumnEncoding.
};

struct CellSurvey {
  // The cells of `column` that are numbers.
  [[nodiscard]] int64_t Numbers(size_t column) const;

  int64_t rows = 0;
  std::vector<ColumnTally> tallies;  // By column of the form.
  int64_t unlabelled = 0;            // Rows that are left out.
  int64_t first_unlabelled = 0;
  std::vector<double> split_keys;
  std::vector<std::string> ids;
  std::vector<std::string> warnings;
  SeenCell fraction;  // The first class number that is no whole number.
};

}  // namespace singa

#endif  // SINGA_DATA_SCHEMA_CELL_SURVEY_H_
