#include "exchange/bfloat16.h"

#include <bit>

#include "tensor/bfloat16.h"

namespace singa {
namespace {

uint16_t Round(float value) { return std::bit_cast<uint16_t>(Bfloat16{value}); }

float Widen(uint16_t bits) { return float{std::bit_cast<Bfloat16>(bits)}; }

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
