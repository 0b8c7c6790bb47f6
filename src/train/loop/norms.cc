#include "train/loop/norms.h"

#include <fmt/format.h>

#include <cmath>
#include <string>
#include <vector>

#include "proto/job.pb.h"

namespace singa {
namespace {

double MeanL1Norm(const std::vector<float>& values) {
  double sum = 0;
  for (const float value : values) sum += std::abs(value);
  return values.empty() ? 0 : sum / static_cast<double>(values.size());
}

}  // namespace

void LogNorms(int64_t step, const Plan& plan, const Net& net,
              const ParamTable& params, const ParamStore& store, Log& log) {
  for (const LayerSummary& layer : plan.layers) {
    if (!layer.purpose.empty()) continue;
    std::string line =
        fmt::format("Debug @ step {}  {}  data:{:e} grad:{:e}", step,
                    layer.conf->name(), MeanL1Norm(net.Read(layer.value)),
                    MeanL1Norm(net.Read(layer.gradient)));
    for (const int param : layer.params) {
      std::vector<float> values(store.Count(param));
      store.Read(param, 0, 0, values);
      line += fmt::format(" {}:{:e}", params[param].name, MeanL1Norm(values));
    }
    log.Info(line);
  }
}

}  // namespace singa
