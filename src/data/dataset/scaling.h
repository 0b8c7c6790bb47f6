// Computes (x - mean) / deviation.

#ifndef SINGA_DATA_DATASET_SCALING_H_
#define SINGA_DATA_DATASET_SCALING_H_

#include <cstdint>
#include <span>
#include <vector>

namespace singa {

struct Scaling {
  bool operator==(const Scaling&) const = default;

  // An empty scaling changes nothing.
  [[nodiscard]] bool empty() const { return mean.empty(); }
  void Apply(std::span<float> sample) const;
  void Undo(std::span<float> sample) const;

  [[nodiscard]] int64_t memory_bytes() const;

  // `mean` and `deviation` are equally long. A sample is cut into that many
  // equal runs, so there may be one entry for all values, one for each channel,
  // or one for each value.
  std::vector<float> mean;
  std::vector<float> deviation;
};

}  // namespace singa

#endif  // SINGA_DATA_DATASET_SCALING_H_
