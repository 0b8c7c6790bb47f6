#include <algorithm>
#include <cmath>
#include <functional>
#include <utility>
#include <vector>

#include "device/reference/operations.h"

namespace singa::reference {

void Run(const OneHot& op, const Frame& frame) {
  for (int64_t row = 0; row < op.rows; ++row) {
    const int index = IndexOf(frame.Get(op.indices)[row], op.vocabulary);
    float* out = frame.Get(op.out) + row * op.vocabulary;
    std::fill_n(out, op.vocabulary, index < 0 ? NAN : 0);
    if (index >= 0) out[index] = 1;
  }
}

void Run(const Lookup& op, const Frame& frame) {
  const TableShape& table = op.table;
  for (int64_t row = 0; row < op.rows; ++row) {
    const int index = IndexOf(frame.Get(op.indices)[row], table.vocabulary);
    for (int64_t j = 0; j < table.columns; ++j) {
      float& out = frame.Get(op.out)[row * table.columns + j];
      out = index < 0 ? NAN : frame.Get(op.weights)[table.Place(index, j)];
      if (op.bias) out += frame.Get(op.bias)[j];
    }
  }
  Finish(op.epilogue, op.out, op.rows * table.columns, frame);
}

void Run(const LookupGradient& op, const Frame& frame) {
  const TableShape& table = op.table;
  std::fill_n(frame.Get(op.out), table.count(), 0.0F);
  for (int64_t row = 0; row < op.rows; ++row) {
    const int index = IndexOf(frame.Get(op.indices)[row], table.vocabulary);
    for (int64_t j = 0; index >= 0 && j < table.columns; ++j) {
      frame.Get(op.out)[table.Place(index, j)] +=
          frame.Get(op.dy)[row * table.columns + j];
    }
  }
}

void Run(const ArgSort& op, const Frame& frame) {
  std::vector<std::pair<float, int64_t>> ranking(op.columns);
  for (int64_t row = 0; row < op.rows; ++row) {
    for (int64_t j = 0; j < op.columns; ++j)
      ranking[j] = {ArgSort::Key(frame.Get(op.x)[row * op.columns + j]), j};
    std::sort(ranking.begin(), ranking.end(), std::greater<>());
    for (int64_t j = 0; j < op.top; ++j)
      frame.Get(op.out)[row * op.top + j] =
          static_cast<float>(ranking[j].second);
  }
}

}  // namespace singa::reference
