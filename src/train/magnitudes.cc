#include "train/magnitudes.h"

#include <fmt/format.h>

#include <cmath>
#include <string>
#include <vector>

#include "model/model_file.h"

namespace singa {
namespace {

double MeanMagnitude(const ParamStore& store, int param, int64_t count) {
  double sum = 0;
  ForEachChunk(count, [&](int64_t first, std::span<float> values) {
    store.Read(param, 0, first, values);
    for (const float value : values) sum += std::abs(value);
  });
  return sum / static_cast<double>(count);
}

}  // namespace

void LogMagnitudes(int64_t step, const Plan& plan, const Net& net,
                   const ParamTable& params, const ParamStore& store,
                   Log& log) {
  const std::vector<LayerMagnitude> magnitudes = net.Magnitudes();
  for (size_t i = 0; i < plan.layers.size(); ++i) {
    const LayerSummary& layer = plan.layers[i];
    std::string line = fmt::format("Debug @ step {}  {}  data:{:e} grad:{:e}",
                                   step, layer.conf->name(),
                                   magnitudes[i].value, magnitudes[i].gradient);
    for (const int param : layer.params) {
      const int64_t count = CountValues(params[param].spec.shape);
      line += fmt::format(" {}:{:e}", params[param].name,
                          MeanMagnitude(store, param, count));
    }
    log.Info(line);
  }
}

}  // namespace singa
