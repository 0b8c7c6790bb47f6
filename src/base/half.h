// IEEE 754's 16-bit floats, as files store them.

#ifndef SINGA_BASE_HALF_H_
#define SINGA_BASE_HALF_H_

#include <cmath>
#include <cstdint>

namespace singa {

inline float FromHalf(uint16_t bits) {
  const int exponent = (bits >> 10) & 0x1f;
  const auto fraction = static_cast<float>(bits & 0x3ff);
  float magnitude = exponent == 0 ? std::ldexp(fraction, -24)
                                  : std::ldexp(1024 + fraction, exponent - 25);
  if (exponent == 0x1f) magnitude = fraction == 0 ? INFINITY : NAN;
  return (bits & 0x8000) != 0 ? -magnitude : magnitude;
}

}  // namespace singa

#endif  // SINGA_BASE_HALF_H_
