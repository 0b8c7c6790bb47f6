// Counter-based random numbers. A draw is a pure function of a key and an
// index, so it does not depend on threads, workers, devices or earlier draws.

#ifndef SINGA_BASE_RANDOM_H_
#define SINGA_BASE_RANDOM_H_

#include <cmath>
#include <cstdint>
#include <numbers>
#include <string_view>

namespace singa {

class RandomKey {
 public:
  constexpr explicit RandomKey(uint64_t seed) : state_(Mix(seed + kGamma)) {}

  // An independent key for a step, epoch, sample or name.
  [[nodiscard]] constexpr RandomKey With(uint64_t part) const {
    return RandomKey(Bits(part));
  }
  [[nodiscard]] constexpr RandomKey With(std::string_view name) const {
    RandomKey key = With(name.size());
    for (const char letter : name)
      key = key.With(static_cast<unsigned char>(letter));
    return key;
  }

  [[nodiscard]] constexpr uint64_t Bits(uint64_t index) const {
    return Mix(state_ + (index + 1) * kGamma);
  }

  // Uniform in [0, bound), for bounds far below 2^64.
  [[nodiscard]] constexpr uint64_t Below(uint64_t index, uint64_t bound) const {
    return Bits(index) % bound;
  }

  // Uniform in [0, 1).
  [[nodiscard]] constexpr float Uniform(uint64_t index) const {
    return static_cast<float>(Bits(index) >> 40) * 0x1p-24F;
  }

  // Standard normal, by the Box-Muller transform.
  [[nodiscard]] float Normal(uint64_t index) const {
    const uint64_t bits = Bits(index);
    const float radius = static_cast<float>((bits >> 40) + 1) * 0x1p-24F;
    const float turn = static_cast<float>(bits & 0xffffff) * 0x1p-24F;
    return std::sqrt(-2 * std::log(radius)) *
           std::cos(2 * std::numbers::pi_v<float> * turn);
  }

 private:
  // The constants are SplitMix64's.
  static constexpr uint64_t kGamma = 0x9e3779b97f4a7c15;
  static constexpr uint64_t Mix(uint64_t bits) {
    bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
    return bits ^ (bits >> 31);
  }

  uint64_t state_;
};

}  // namespace singa

#endif  // SINGA_BASE_RANDOM_H_
