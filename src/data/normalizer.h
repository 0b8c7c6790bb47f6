// Computes (x - mean) / std.

#ifndef SINGA_DATA_NORMALIZER_H_
#define SINGA_DATA_NORMALIZER_H_

#include <cstdint>
#include <span>
#include <vector>

namespace singa {

class Normalizer {
 public:
  // Each has one entry for all features, or one for every feature.
  Normalizer(std::vector<float> mean, std::vector<float> deviation);

  void Apply(std::span<float> sample) const;

  [[nodiscard]] int64_t memory_bytes() const;

 private:
  // Equally long.
  std::vector<float> mean_;
  std::vector<float> deviation_;
};

}  // namespace singa

#endif  // SINGA_DATA_NORMALIZER_H_
