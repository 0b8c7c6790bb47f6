#include "train/metrics/report.h"

#include <fmt/format.h>

#include <algorithm>

#include "report/figures.h"

namespace singa {

std::optional<double> LayerMetrics::Find(std::string_view name) const {
  const auto found =
      std::find_if(values.begin(), values.end(),
                   [&](const MetricValue& each) { return each.name == name; });
  if (found == values.end()) return std::nullopt;
  return found->value;
}

std::string MetricsText(const LayerMetrics& metrics) {
  std::string text;
  for (const MetricValue& metric : metrics.values) {
    if (metric.label.empty()) continue;
    text += fmt::format("{}{} = {:f}", text.empty() ? "" : ", ", metric.label,
                        metric.value);
  }
  return text;
}

LayerMetrics Summarize(const Report& report) {
  LayerMetrics net;
  for (const LayerMetrics& layer : report.layers) {
    if (!layer.loss()) continue;
    if (net.values.empty()) net.values.push_back({"loss", "Loss"});
    net.values[0].value += *layer.loss();
  }
  for (const bool of_losses : {false, true}) {
    for (const LayerMetrics& layer : report.layers) {
      for (const MetricValue& metric : layer.values) {
        if (layer.loss().has_value() == of_losses && !net.Find(metric.name))
          net.values.push_back(metric);
      }
    }
  }
  return net;
}

LayerMetrics SummarizeWithGuesses(const Report& report) {
  const LayerMetrics net = Summarize(report);
  LayerMetrics all = net;
  for (const MetricValue& metric : net.values) {
    if (metric.guess)
      all.values.push_back(
          {std::string(kGuessingPrefix) + metric.name, "", *metric.guess});
  }
  return all;
}

}  // namespace singa
