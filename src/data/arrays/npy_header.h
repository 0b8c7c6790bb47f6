// The start of NumPy's .npy format: a mark, a version, a length, and then a
// Python dictionary that describes the array. Its values follow with no gaps.

#ifndef SINGA_DATA_ARRAYS_NPY_HEADER_H_
#define SINGA_DATA_ARRAYS_NPY_HEADER_H_

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/shape.h"
#include "data/dataset/element.h"

namespace singa {

struct NpyHeader {
  // `head` is the start of the file at `path`. Throws InputError unless it
  // describes at least one record, and sizes whose products fit.
  static NpyHeader Parse(const std::string& path, std::string_view head);

  [[nodiscard]] int64_t item_bytes() const {
    return letters.value_or(1) * ElementBytes(type);
  }
  [[nodiscard]] int64_t record_bytes() const {
    return CountValues(shape) * item_bytes();
  }

  Element type = Element::kUint8;  // A number's or a letter's.
  std::optional<int64_t> letters;  // Item length, if items are strings.
  bool fortran_order = false;      // Whether the first index is fastest.
  int64_t records = 0;             // The first dimension.
  Shape shape;                     // The other dimensions, or (1).
  int64_t offset = 0;              // The first value's byte offset.
};

}  // namespace singa

#endif  // SINGA_DATA_ARRAYS_NPY_HEADER_H_
