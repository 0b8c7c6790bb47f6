#include "data/dataset/statistics.h"

#include <algorithm>
#include <cmath>
#include <vector>

namespace singa {
namespace {

class Moments {
 public:
  // Sums are taken around the first value, which keeps a small spread about a
  // large mean from being rounded away.
  void Add(std::span<const float> values) {
    if (count_ == 0) origin_ = values.front();
    for (const float value : values) {
      const double offset = value - origin_;
      sum_ += offset;
      squares_ += offset * offset;
    }
    count_ += static_cast<double>(values.size());
  }

  void AppendTo(Scaling& scaling) const {
    const double offset = sum_ / count_;
    const auto deviation = static_cast<float>(
        std::sqrt(std::max(squares_ / count_ - offset * offset, 0.0)));
    scaling.mean.push_back(static_cast<float>(origin_ + offset));
    scaling.deviation.push_back(std::isnormal(deviation) ? deviation : 1);
  }

 private:
  double origin_ = 0;
  double sum_ = 0;
  double squares_ = 0;
  double count_ = 0;
};

// read(record, row) fills a row of `runs` equal runs, which take turns among
// `groups` statistics.
Scaling Measure(const Subset& subset, int64_t width, int64_t runs,
                int64_t groups, const auto& read) {
  const Subset measured =
      Subset::Drawn(RandomKey(0), subset.size(),
                    std::min(subset.size(), kMostMeasuredSamples));
  const int64_t length = width / runs;
  std::vector<Moments> moments(groups);
  std::vector<float> row(width);
  for (int64_t i = 0; i < measured.size(); ++i) {
    read(subset.RecordAt(measured.RecordAt(i)), row);
    for (int64_t first = 0; first < runs; first += groups) {
      for (int64_t group = 0; group < groups; ++group)
        moments[group].Add(
            std::span(row).subspan((first + group) * length, length));
    }
  }
  Scaling scaling;
  for (int64_t run = 0; run < runs; ++run)
    moments[run % groups].AppendTo(scaling);
  return scaling;
}

}  // namespace

Scaling MeasureValues(const DataSet& data, const Subset& subset,
                      int64_t steps) {
  const Shape& shape = data.summary().shape;
  const int64_t width = CountValues(shape);
  int64_t runs = width;
  if (steps == 1 && shape.size() > 1) runs = shape.size() == 2 ? 1 : shape[0];
  std::vector<std::byte> scratch;
  return Measure(subset, width, runs, runs / steps,
                 [&](int64_t record, std::span<float> row) {
                   const Sample sample = data.Get(record, scratch);
                   DecodeValues(sample.type, sample.values, row);
                 });
}

Scaling MeasureTargets(const DataSet& data, const Subset& subset) {
  const int64_t targets = data.summary().targets;
  return Measure(subset, targets, targets, targets,
                 [&](int64_t record, std::span<float> row) {
                   data.GetTargets(record, row);
                 });
}

}  // namespace singa
