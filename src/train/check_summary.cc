#include "train/check_summary.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <vector>

#include "base/text.h"

namespace singa {
namespace {

using Row = std::array<std::string, 4>;

std::string Table(const std::vector<Row>& rows) {
  std::array<size_t, std::tuple_size_v<Row>> widths{};
  for (const Row& row : rows) {
    for (size_t i = 0; i < row.size(); ++i)
      widths[i] = std::max(widths[i], row[i].size());
  }
  std::string text;
  for (const Row& row : rows) {
    for (size_t i = 0; i < row.size(); ++i)
      text += fmt::format("  {:{}}", row[i], widths[i]);
    text.erase(text.find_last_not_of(' ') + 1);
    text += '\n';
  }
  return text + '\n';
}

std::string DescribeNet(const PhasePlan& phase, const ParamTable& params) {
  std::string text = fmt::format("The {} net\n", PhaseName(phase.phase));
  for (size_t i = 0; i < phase.feeds.size(); ++i) {
    text += fmt::format("  {} samples from \"{}\"\n", phase.feeds[i]->samples(),
                        phase.net.inputs[i].conf->name());
  }
  std::vector<Row> rows{{"layer", "type", "output shape", "parameters"}};
  for (const LayerSummary& layer : phase.net.layers) {
    std::vector<std::string> shapes;
    std::vector<std::string> names;
    shapes.reserve(layer.outputs.size());
    names.reserve(layer.params.size());
    for (const Shape& shape : layer.outputs) shapes.push_back(ShapeText(shape));
    for (const int param : layer.params) names.push_back(params[param].name);
    rows.push_back({layer.conf->name(), LayerType_Name(layer.conf->type()),
                    fmt::format("{}", fmt::join(shapes, " ")),
                    fmt::format("{}", fmt::join(names, ", "))});
  }
  return text + Table(rows);
}

std::string DescribeParams(const ParamTable& params) {
  std::vector<Row> rows{{"name", "shape", "values", ""}};
  int64_t total = 0;
  for (const StoredParam& param : params) {
    const int64_t count = CountValues(param.spec.shape);
    const bool trained = IsTrained(param.spec.role);
    if (trained) total += count;
    rows.push_back({param.name, ShapeText(param.spec.shape),
                    std::to_string(count), trained ? "" : "running statistic"});
  }
  return fmt::format("Parameters: {} values\n{}", total, Table(rows));
}

}  // namespace

std::string DescribeRun(const RunPlan& plan, const MemoryNeed& memory,
                        const Device& device) {
  std::string text;
  for (const PhasePlan* phase : plan.Phases())
    text += DescribeNet(*phase, plan.params);
  return text + DescribeParams(plan.params) +
         fmt::format(
             "Memory: {} ({} for parameters and optimiser state, {} for "
             "layers, {} for data)\n"
             "Placement: 1 worker on {}\n"
             "Sent per step: 0 bytes\n",
             BytesText(memory.total()), BytesText(memory.params),
             BytesText(memory.nets), BytesText(memory.data), device.Name());
}

}  // namespace singa
