// The operations that read or give indices, such as characters or classes.
//
// An index is a whole number in a float32. One that is not, or that is out of
// range, gives a row of NaN and no gradient.

#ifndef SINGA_TENSOR_INDEX_OPERATIONS_H_
#define SINGA_TENSOR_INDEX_OPERATIONS_H_

#include <cstdint>
#include <limits>

#include "tensor/operands.h"

namespace singa {

// How many indices a float32 can tell apart.
inline constexpr int64_t kMostIndices = 1 << 24;

// `value` as an index below `limit`, or -1 if it is none.
constexpr int IndexOf(float value, int64_t limit) {
  if (value >= 0 && value < static_cast<float>(limit)) {
    const auto index = static_cast<int>(value);
    if (static_cast<float>(index) == value) return index;
  }
  return -1;
}

// out (rows, vocabulary) is 1 at each row's index, and 0 elsewhere.
struct OneHot {
  void Operands(auto&& f) {
    f(indices, Access::kRead);
    f(out, Access::kWrite);
  }

  int64_t rows = 0, vocabulary = 0;
  Tensor indices{}, out{};
};

// A matrix (vocabulary, columns), stored as its transpose if `transposed`.
struct TableShape {
  [[nodiscard]] constexpr int64_t count() const { return vocabulary * columns; }
  [[nodiscard]] constexpr int64_t Place(int64_t index, int64_t column) const {
    return transposed ? column * vocabulary + index : index * columns + column;
  }

  int64_t vocabulary = 0, columns = 0;
  bool transposed = false;
};

// out (rows, columns) = epilogue(the rows of `weights` that `indices` name +
// bias). `bias` is optional.
struct Lookup {
  void Operands(auto&& f) {
    f(indices, Access::kRead);
    f(weights, Access::kRead);
    f(bias, Access::kRead);
    epilogue.Operands(f);
    f(out, Access::kWrite);
  }

  int64_t rows = 0;
  TableShape table{};
  Tensor indices{}, weights{}, bias{}, out{};
  Epilogue epilogue{};
};

// `out` is the gradient of the weights: for each index, the sum of its rows of
// dy, from the first to the last.
struct LookupGradient {
  void Operands(auto&& f) {
    f(indices, Access::kRead);
    f(dy, Access::kRead);
    f(out, Access::kWrite);
  }

  int64_t rows = 0;
  TableShape table{};
  Tensor indices{}, dy{}, out{};
};

// out (rows, top) holds the columns of each row's `top` largest values, best
// first. A tie goes to the larger column.
struct ArgSort {
  // What is compared: a NaN counts as infinity.
  static constexpr float Key(float value) {
    constexpr float kInfinity = std::numeric_limits<float>::infinity();
    return value < kInfinity ? value : kInfinity;
  }

  void Operands(auto&& f) {
    f(x, Access::kRead);
    f(out, Access::kWrite);
  }

  int64_t rows = 0, columns = 0, top = 1;
  Tensor x{}, out{};
};

}  // namespace singa

#endif  // SINGA_TENSOR_INDEX_OPERATIONS_H_
