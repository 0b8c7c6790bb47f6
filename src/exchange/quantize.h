// Changes of weights in one byte each, for slow links.

#ifndef SINGA_EXCHANGE_QUANTIZE_H_
#define SINGA_EXCHANGE_QUANTIZE_H_

#include <cstddef>
#include <span>
#include <vector>

namespace singa {

// Each block of 256 values travels as a float32 scale and 8-bit multiples of
// it.
size_t QuantizedBytes(size_t values);
// Also replaces `values` by what AddDequantized will add, for error feedback.
std::vector<std::byte> Quantize(std::span<float> values);
// Adds to `sums`, for which `bytes` must have the right size.
void AddDequantized(std::span<const std::byte> bytes, std::span<float> sums);

}  // namespace singa

#endif  // SINGA_EXCHANGE_QUANTIZE_H_
