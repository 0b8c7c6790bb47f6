#include "train/describe/net_picture.h"

#include <fmt/core.h>

#include <algorithm>

namespace singa {
namespace {

constexpr int kMostWorkersShown = 4;

// Escapes `text` for the inside of a quoted label, which also knows HTML's
// entities.
std::string Escape(std::string_view text) {
  std::string escaped;
  for (const char letter : text) {
    if (letter == '"' || letter == '\\') escaped += '\\';
    escaped += letter == '&' ? "&amp;" : std::string(1, letter);
  }
  return escaped;
}

std::string_view ColourOf(const LayerSummary& layer, const LayerSplit& split) {
  if (layer.is_input) return "#eeeeee";
  if (split.split == Split::kWhole) return "#d9f0d3";
  return split.split == Split::kBatch ? "#d1e5f0" : "#fddbc7";
}

std::string Box(const PhasePlan& plan, int index, int worker) {
  const LayerSummary& layer = plan.net.layers[index];
  const LayerSplit& split = plan.splits[index];
  std::string label = Escape(layer.conf->name());
  if (!layer.purpose.empty()) label += fmt::format(": {}", layer.purpose);
  if (!layer.is_input) label += fmt::format(" ({})", SplitName(split.split));
  for (const Shape& output : layer.traits.outputs)
    label +=
        "\\n" + ShapeText(split.Outputs().BlockOf(output, worker).In(output));
  return fmt::format("    w{}_{} [label=\"{}\" fillcolor=\"{}\"];\n", worker,
                     index, label, ColourOf(layer, split));
}

std::string Arrows(const PhasePlan& plan, int index, int input, int workers) {
  const LayerSummary& layer = plan.net.layers[index];
  const Edge source = layer.sources[input];
  const Reshard reshard{layer.inputs[input], plan.splits[source.node].Outputs(),
                        plan.splits[index].Inputs(layer)};
  std::string text;
  for (int sender = 0; sender < workers; ++sender) {
    for (int receiver = 0; receiver < workers; ++receiver) {
      if (reshard.BlockSent(sender, receiver).empty()) continue;
      text += fmt::format("  w{}_{} -> w{}_{} [style={} color={}];\n", sender,
                          source.node, receiver, index,
                          sender == receiver ? "solid" : "dashed",
                          source.is_labels() ? "gray" : "black");
    }
  }
  return text;
}

}  // namespace

std::string DrawNet(const PhasePlan& plan) {
  const int busy = BusyWorkers(plan.splits);
  const int workers = std::min(busy, kMostWorkersShown);
  const int layers = static_cast<int>(plan.net.layers.size());
  std::string text = fmt::format(
      "digraph net {{\n  label=\"The {} net{}\";\n  labelloc=t;\n  "
      "newrank=true;\n"
      "  node [shape=box style=filled];\n",
      PhaseName(plan.phase),
      busy > workers
          ? fmt::format(": the first {} of {} workers", workers, busy)
          : "");
  for (int worker = 0; worker < workers; ++worker) {
    text += fmt::format(
        "  subgraph cluster_{0} {{\n    label=\"worker {0}\";\n", worker);
    for (int index = 0; index < layers; ++index) {
      if (worker < plan.splits[index].holders) text += Box(plan, index, worker);
    }
    text += "  }\n";
  }
  for (int index = 0; index < layers; ++index) {
    for (int input = 0; input < std::ssize(plan.net.layers[index].sources);
         ++input)
      text += Arrows(plan, index, input, workers);
  }
  return text + "}\n";
}

}  // namespace singa
