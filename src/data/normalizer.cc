#include "data/normalizer.h"

#include <algorithm>
#include <utility>

namespace singa {

Normalizer::Normalizer(std::vector<float> mean, std::vector<float> deviation)
    : mean_(std::move(mean)), deviation_(std::move(deviation)) {
  const size_t size = std::max(mean_.size(), deviation_.size());
  mean_.resize(size, mean_.front());
  deviation_.resize(size, deviation_.front());
}

void Normalizer::Apply(std::span<float> sample) const {
  if (mean_.size() > 1) {
    for (size_t i = 0; i < sample.size(); ++i)
      sample[i] = (sample[i] - mean_[i]) / deviation_[i];
    return;
  }
  const float mean = mean_.front();
  const float deviation = deviation_.front();
  if (mean == 0 && deviation == 1) return;
  for (float& value : sample) value = (value - mean) / deviation;
}

int64_t Normalizer::memory_bytes() const {
  return 2 * std::ssize(mean_) * int64_t{sizeof(float)};
}

}  // namespace singa
