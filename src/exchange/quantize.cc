#include "exchange/quantize.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstring>

namespace singa {
namespace {

constexpr size_t kBlockValues = 256;

}  // namespace

size_t QuantizedBytes(size_t values) {
  return values + (values + kBlockValues - 1) / kBlockValues * sizeof(float);
}

std::vector<std::byte> Quantize(std::span<float> values) {
  std::vector<std::byte> bytes(QuantizedBytes(values.size()));
  std::byte* next = bytes.data();
  for (size_t first = 0; first < values.size(); first += kBlockValues) {
    const std::span<float> block =
        values.subspan(first, std::min(kBlockValues, values.size() - first));
    float most = 0;
    for (const float value : block) most = std::max(most, std::abs(value));
    // A block that is all but zero waits until it has changed more.
    const float scale = std::isnormal(most / INT8_MAX) ? most / INT8_MAX : 0;
    const float inverse = scale > 0 ? 1 / scale : 0;
    std::memcpy(next, &scale, sizeof(scale));
    next += sizeof(scale);
    for (float& value : block) {
      const auto multiple = static_cast<int8_t>(std::lrint(value * inverse));
      *next++ = static_cast<std::byte>(multiple);
      value = static_cast<float>(multiple) * scale;
    }
  }
  return bytes;
}

void AddDequantized(std::span<const std::byte> bytes, std::span<float> sums) {
  const std::byte* next = bytes.data();
  for (size_t first = 0; first < sums.size(); first += kBlockValues) {
    float scale = 0;
    std::memcpy(&scale, next, sizeof(scale));
    next += sizeof(scale);
    for (float& sum :
         sums.subspan(first, std::min(kBlockValues, sums.size() - first)))
      sum += static_cast<float>(static_cast<int8_t>(*next++)) * scale;
  }
}

}  // namespace singa
