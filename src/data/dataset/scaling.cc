#include "data/dataset/scaling.h"

namespace singa {
namespace {

// Sets each value x to change(x, its mean, its deviation).
void Transform(const Scaling& scaling, std::span<float> sample,
               const auto& change) {
  const size_t runs = scaling.mean.size();
  if (runs == sample.size()) {
    for (size_t i = 0; i < runs; ++i)
      sample[i] = change(sample[i], scaling.mean[i], scaling.deviation[i]);
    return;
  }
  for (size_t run = 0; run < runs; ++run) {
    const float mean = scaling.mean[run];
    const float deviation = scaling.deviation[run];
    const size_t length = sample.size() / runs;
    for (float& value : sample.subspan(run * length, length))
      value = change(value, mean, deviation);
  }
}

}  // namespace

void Scaling::Apply(std::span<float> sample) const {
  Transform(*this, sample, [](float x, float center, float divisor) {
    return (x - center) / divisor;
  });
}

void Scaling::Undo(std::span<float> sample) const {
  Transform(*this, sample, [](float x, float center, float divisor) {
    return x * divisor + center;
  });
}

int64_t Scaling::memory_bytes() const {
  return 2 * std::ssize(mean) * int64_t{sizeof(float)};
}

}  // namespace singa
