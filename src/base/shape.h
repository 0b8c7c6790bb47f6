// The dimensions of a row-major array.

#ifndef SINGA_BASE_SHAPE_H_
#define SINGA_BASE_SHAPE_H_

#include <cstdint>
#include <string>
#include <vector>

namespace singa {

using Shape = std::vector<int64_t>;

// The most values in one tensor, so that BLAS and kernels can index with int.
inline constexpr int64_t kMaxTensorValues = INT32_MAX;

// The product of the dimensions, or INT64_MAX if it overflows.
int64_t CountValues(const Shape& shape);

// A shape as text, such as "(64, 3, 32, 32)".
std::string ShapeText(const Shape& shape);

constexpr int64_t CeilDiv(int64_t a, int64_t b) { return (a + b - 1) / b; }
constexpr int64_t RoundUp(int64_t a, int64_t b) { return CeilDiv(a, b) * b; }

}  // namespace singa

#endif  // SINGA_BASE_SHAPE_H_
