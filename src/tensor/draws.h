// The random draws of operations, which every device must reproduce exactly.

#ifndef SINGA_TENSOR_DRAWS_H_
#define SINGA_TENSOR_DRAWS_H_

#include <cstdint>

#include "tensor/operations.h"

namespace singa {

// One sample's dropout mask. It takes 32-bit arithmetic only, so that it
// vectorises.
struct DropoutMask {
  static constexpr uint32_t kFirstFactor = 0x21f0aaad;
  static constexpr uint32_t kSecondFactor = 0x735a2d97;

  constexpr DropoutMask(const Dropout& op, int64_t step, int64_t row)
      : offset(static_cast<uint32_t>(op.key.ForSample(step, row).Bits(0) +
                                     op.first_value)),
        flip(static_cast<uint32_t>(op.key.ForSample(step, row).Bits(1))),
        threshold(static_cast<uint32_t>(op.ratio * 0x1p24F)) {}

  // `index` is channel * pixels + pixel, whatever the memory order.
  [[nodiscard]] constexpr bool Keeps(uint32_t index) const {
    uint32_t bits = index + offset;
    bits = (bits ^ (bits >> 16)) * kFirstFactor;
    bits = (bits ^ (bits >> 15) ^ flip) * kSecondFactor;
    return bits >> 8 >= threshold;
  }

  uint32_t offset;
  uint32_t flip;
  uint32_t threshold;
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

#endif  // SINGA_TENSOR_DRAWS_H_
