#include "base/shape.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace singa {

int64_t CountValues(const Shape& shape) {
  int64_t count = 1;
  for (const int64_t size : shape) {
    if (__builtin_mul_overflow(count, size, &count)) return INT64_MAX;
  }
  return count;
}

std::string ShapeText(const Shape& shape) {
  return fmt::format("({})", fmt::join(shape, ", "));
}

}  // namespace singa
