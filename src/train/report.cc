#include "train/report.h"

#include <fmt/format.h>

namespace singa {

std::string MetricsText(const LayerMetrics& metrics) {
  std::string text;
  if (metrics.loss) text = fmt::format("Loss = {:f}", *metrics.loss);
  if (metrics.loss && metrics.accuracy) text += ", ";
  if (metrics.accuracy)
    text += fmt::format("accuracy = {:f}", *metrics.accuracy);
  return text;
}

LayerMetrics Summarize(const Report& report) {
  LayerMetrics net;
  std::optional<double> accuracy_of_loss;
  for (const LayerMetrics& layer : report.layers) {
    if (layer.loss) net.loss = net.loss.value_or(0) + *layer.loss;
    auto& accuracy = layer.loss ? accuracy_of_loss : net.accuracy;
    if (!accuracy) accuracy = layer.accuracy;
  }
  if (!net.accuracy) net.accuracy = accuracy_of_loss;
  return net;
}

}  // namespace singa
