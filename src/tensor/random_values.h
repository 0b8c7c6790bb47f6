// The random draws of operations, which every device must reproduce exactly.

#ifndef SINGA_TENSOR_RANDOM_VALUES_H_
#define SINGA_TENSOR_RANDOM_VALUES_H_

#include <cmath>
#include <cstdint>
#include <numbers>

#include "tensor/operations.h"

namespace singa {

// One sample's random numbers of 24 bits. They take 32-bit arithmetic only, so
// that they vectorise.
struct SampleBits {
  static constexpr uint32_t kFirstFactor = 0x21f0aaad;
  static constexpr uint32_t kSecondFactor = 0x735a2d97;

  // Index 0 is number `first` of the key's series.
  constexpr SampleBits(RandomKey key, int64_t first)
      : offset(static_cast<uint32_t>(key.Bits(0) + first)),
        flip(static_cast<uint32_t>(key.Bits(1))) {}

  [[nodiscard]] constexpr uint32_t At(uint32_t index) const {
    uint32_t bits = index + offset;
    bits = (bits ^ (bits >> 16)) * kFirstFactor;
    bits = (bits ^ (bits >> 15) ^ flip) * kSecondFactor;
    return bits >> 8;
  }

  uint32_t offset;
  uint32_t flip;
};

// One sample's dropout mask.
struct DropoutMask {
  constexpr DropoutMask(const Dropout& op, int64_t step, int64_t row)
      : bits(op.key.ForSample(step, row), op.first_value),
        threshold(static_cast<uint32_t>(op.ratio * 0x1p24F)) {}

  // `index` is channel * pixels + pixel, whatever the memory order.
  [[nodiscard]] constexpr bool Keeps(uint32_t index) const {
    return bits.At(index) >= threshold;
  }

  SampleBits bits;
  uint32_t threshold;
};

// One row of a RandomValues. Take the series of SampleBits whose key is
//   key.layer.With(step).With(key.first_sample + row).With(round).
// In column c of a whole sample, u and v are its numbers 2c and 2c + 1, divided
// by 2^24, and the result is
//   kBernoulli: 1 if u < x, else 0;
//   kNormal:    x + sqrt(-2 ln(1 - u)) * cos(2 pi v), on which devices agree up
//               to rounding;
//   kUniform:   low * (1 - u) + high * u in float64, rounded to float32. If
//               that is `high`, the next float32 towards `low`. Then, if
//               `floored`, its floor.
struct RandomRow {
  constexpr RandomRow(const RandomValues& op, int64_t step, int64_t row)
      : bits(op.key.ForSample(step, row).With(op.round), 2 * op.first_column) {}

  [[nodiscard]] constexpr float Value(const RandomValues& op, uint32_t column,
                                      float x) const {
    const float u = static_cast<float>(bits.At(2 * column)) * 0x1p-24F;
    if (op.kind == RandomValues::Kind::kBernoulli) return u < x ? 1 : 0;
    if (op.kind == RandomValues::Kind::kNormal) {
      const float v = static_cast<float>(bits.At(2 * column + 1)) * 0x1p-24F;
      return x + std::sqrt(-2 * std::log(1 - u)) * std::cos(kTurn * v);
    }
    // Both products are exact, so fusing one with the sum changes nothing.
    auto value =
        static_cast<float>(double{op.low} * (1 - u) + double{op.high} * u);
    if (value == op.high) value = std::nextafter(op.high, op.low);
    return op.floored ? std::floor(value) : value;
  }

  static constexpr float kTurn = 2 * std::numbers::pi_v<float>;

  SampleBits bits;
};

// One sample's crop. `top` and `left` are negative inside the padding.
struct CropWindow {
  constexpr CropWindow(const Crop& op, int64_t step, int64_t row) {
    const RandomKey key = op.key.ForSample(step, row);
    const auto start = [&](const WindowAxis& axis, int draw) {
      const int64_t places = axis.out();
      return (op.random ? static_cast<int64_t>(key.Below(draw, places))
                        : (places - 1) / 2) -
             axis.pad;
    };
    top = start(op.windows.y, 0);
    left = start(op.windows.x, 1);
    mirrored = op.mirror && key.Below(2, 2) == 1;
  }

  int64_t top;
  int64_t left;
  bool mirrored;
};

}  // namespace singa

#endif  // SINGA_TENSOR_RANDOM_VALUES_H_
