// bfloat16, the upper half of a float32, for slow links.

#ifndef SINGA_EXCHANGE_BFLOAT16_H_
#define SINGA_EXCHANGE_BFLOAT16_H_

#include <cstdint>
#include <span>

namespace singa {

// Rounds to nearest, ties to even. A NaN stays a NaN.
void RoundToBfloat16(std::span<const float> values,
                     std::span<uint16_t> rounded);

// Error feedback: rounds `values` plus `residual`, and leaves in `residual`
// what that dropped. So over many calls, what is sent adds up to the sum of the
// values.
void RoundWithFeedback(std::span<const float> values, std::span<float> residual,
                       std::span<uint16_t> rounded);

void WidenBfloat16(std::span<const uint16_t> rounded, std::span<float> values);

}  // namespace singa

#endif  // SINGA_EXCHANGE_BFLOAT16_H_
