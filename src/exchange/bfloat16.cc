#include "exchange/bfloat16.h"

#include <bit>

namespace singa {
namespace {

uint16_t Round(float value) {
  constexpr uint32_t kMagnitude = 0x7fffffff;
  constexpr uint32_t kInfinity = 0x7f800000;
  constexpr uint32_t kQuiet = 0x00400000;
  const auto bits = std::bit_cast<uint32_t>(value);
  const uint32_t nearest = bits + 0x7fff + (bits >> 16 & 1);
  return static_cast<uint16_t>(
      ((bits & kMagnitude) > kInfinity ? bits | kQuiet : nearest) >> 16);
}

float Widen(uint32_t rounded) { return std::bit_cast<float>(rounded << 16); }

}  // namespace

void RoundToBfloat16(std::span<const float> values,
                     std::span<uint16_t> rounded) {
  for (size_t i = 0; i < values.size(); ++i) rounded[i] = Round(values[i]);
}

void RoundWithFeedback(std::span<const float> values, std::span<float> residual,
                       std::span<uint16_t> rounded) {
  for (size_t i = 0; i < values.size(); ++i) {
    const float corrected = values[i] + residual[i];
    rounded[i] = Round(corrected);
    residual[i] = corrected - Widen(rounded[i]);
  }
}

void WidenBfloat16(std::span<const uint16_t> rounded, std::span<float> values) {
  for (size_t i = 0; i < values.size(); ++i) values[i] = Widen(rounded[i]);
}

}  // namespace singa
