#include "data/image/transparency.h"

#include <limits>
#include <numeric>

namespace singa {
namespace {

template <typename Value>
void FlattenValues(Pixels& pixels) {
  constexpr uint64_t kFull = std::numeric_limits<Value>::max();
  const int64_t colours = pixels.colours();
  auto* const begin = pixels.Row<Value>(0);
  const auto* const end = pixels.Row<Value>(pixels.height);
  uint64_t visible = 0;
  uint64_t light = 0;
  for (const Value* pixel = begin; pixel != end; pixel += pixels.channels) {
    visible += pixel[colours];
    if (4 * std::accumulate(pixel, pixel + colours, uint64_t{0}) >=
        3 * kFull * colours)
      light += pixel[colours];
  }
  const uint64_t background = 2 * light > visible ? 0 : kFull;
  for (Value* pixel = begin; pixel != end; pixel += pixels.channels) {
    const uint64_t alpha = pixel[colours];
    for (int64_t c = 0; c < colours; ++c)
      pixel[c] =
          (pixel[c] * alpha + background * (kFull - alpha) + kFull / 2) / kFull;
  }
}

}  // namespace

void Flatten(Pixels& pixels) {
  if (!pixels.has_alpha) return;
  pixels.deep ? FlattenValues<uint16_t>(pixels)
              : FlattenValues<uint8_t>(pixels);
  pixels.has_alpha = false;
}

}  // namespace singa
