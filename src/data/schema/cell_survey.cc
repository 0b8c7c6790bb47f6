#include "data/schema/cell_survey.h"

#include <numeric>

namespace singa {

int64_t ColumnTally::Count(CellKind from, CellKind to) const {
  return std::accumulate(counts.begin() + static_cast<int>(from),
                         counts.begin() + static_cast<int>(to) + 1, int64_t{0});
}

SeenCell ColumnTally::First(CellKind from, CellKind to) const {
  SeenCell earliest;
  for (const auto& [kind, cell] : first) {
    if (kind >= from && kind <= to &&
        (earliest.line == 0 || cell.line < earliest.line))
      earliest = cell;
  }
  return earliest;
}

void ColumnTally::AddSpelling(std::string_view text) {
  constexpr size_t kMostSpellings = 100'000;
  if (spellings.size() < kMostSpellings) spellings.emplace(text);
}

int64_t CellSurvey::Numbers(size_t column) const {
  using enum CellKind;
  const ColumnTally& tally = tallies[column];
  return rows - tally.Count(kMissing, kMissing) - tally.Count(kDate, kNotUtf8);
}

}  // namespace singa
