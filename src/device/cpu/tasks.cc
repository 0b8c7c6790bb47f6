#include "device/cpu/tasks.h"

#include <bit>

namespace singa::cpu {

int64_t CountDepthChunks(int64_t rows, int64_t depth, int64_t columns,
                         int64_t fewest) {
  constexpr int64_t kMostChunks = 64;
  constexpr int64_t kFactorsPerSum = 8;
  const int64_t chunks =
      std::min(depth / fewest,
               depth * (rows + columns) / (kFactorsPerSum * rows * columns));
  return static_cast<int64_t>(
      std::bit_floor<uint64_t>(std::clamp<int64_t>(chunks, 1, kMostChunks)));
}

Grid Grid::Best(const Grid& units, int64_t most_rows, int64_t most_columns,
                int64_t cuts, int64_t shares) {
  // The multiplications that fetching a value of a factor costs.
  constexpr int64_t kFetch = 16;
  // More tasks for each thread than this even out by themselves.
  constexpr int64_t kManyRounds = 16;
  constexpr int64_t kTriedRounds = 4;
  const auto cut = [](const Ranges& side, int64_t parts) {
    return Ranges{side.count, side.step * CeilDiv(side.size(), parts)};
  };
  const auto rounds = [&](int64_t blocks) {
    return CeilDiv(blocks * cuts, shares);
  };
  const auto time = [&](const Grid& grid) {
    const int64_t rows = std::min(grid.rows.step, grid.rows.count);
    const int64_t columns = std::min(grid.columns.step, grid.columns.count);
    return rounds(grid.size()) * (rows * columns + kFetch * (rows + columns));
  };
  const int64_t fewest_down =
      CeilDiv(units.rows.size(), CeilDiv(most_rows, units.rows.step));
  const int64_t fewest_across =
      CeilDiv(units.columns.size(), CeilDiv(most_columns, units.columns.step));
  Grid best{cut(units.rows, fewest_down), cut(units.columns, fewest_across)};
  if (shares == 1 || rounds(best.size()) >= kManyRounds) return best;
  for (int64_t across = fewest_across;
       across <= std::min(units.columns.size(), fewest_across + shares);
       ++across) {
    for (int64_t more = 0; more < kTriedRounds; ++more) {
      const int64_t down =
          (rounds(fewest_down * across) + more) * shares / (across * cuts);
      const Grid grid{cut(units.rows, down), cut(units.columns, across)};
      if (time(grid) < time(best)) best = grid;
    }
  }
  return best;
}

}  // namespace singa::cpu
