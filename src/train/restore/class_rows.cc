#include "train/restore/class_rows.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "proto/job.pb.h"
#include "train/plan/layer_metadata.h"

namespace singa {
namespace {

// The input whose classes the layer of `param` scores, or null.
const LayerProto* InputScoredBy(const Plan& net, int param) {
  for (const LayerSummary& loss : net.layers) {
    if (loss.conf->type() != kSoftmaxLoss || !loss.purpose.empty() ||
        loss.sources.empty())
      continue;
    // Layers without parameters, such as the wiring of time steps, may lie
    // between.
    const LayerSummary* scores = &net.layers[loss.sources.front().node];
    while (scores->params.empty() && scores->sources.size() == 1)
      scores = &net.layers[scores->sources.front().node];
    if (std::find(scores->params.begin(), scores->params.end(), param) ==
        scores->params.end())
      continue;
    const LayerSummary* labels = &loss;
    while (!labels->sources.empty())
      labels = &net.layers[labels->sources.back().node];
    return labels->conf;
  }
  return nullptr;
}

}  // namespace

std::optional<std::vector<float>> RowsByClassName(
    const Job& job, const RunPlan& plan, int param, const StartingPoint& start,
    const std::function<Initializer()>& initializer, Log& log) {
  if (start.kind != StartingPoint::Kind::kFresh || !plan.train)
    return std::nullopt;
  const StoredParam& stored = plan.params[param];
  const auto file = std::find_if(
      start.files.rbegin(), start.files.rend(), [&](const ModelFile& each) {
        return each.reader->arrays().contains(stored.name);
      });
  const LayerProto* input = file == start.files.rend()
                                ? nullptr
                                : InputScoredBy(plan.train->net, param);
  if (input == nullptr || !plan.metadata.contains(input->name()))
    return std::nullopt;
  const InputMetadata* before =
      FindMetadata(job, kTrain, *input, file->metadata);
  const std::vector<std::string>& classes =
      plan.metadata.at(input->name()).class_names;
  if (before == nullptr || before->class_names.empty() || classes.empty() ||
      before->class_names == classes)
    return std::nullopt;

  // Any other difference of the shapes is for the caller to report.
  const Shape& shape = stored.spec.shape;
  const Shape& old_shape = file->reader->arrays().at(stored.name);
  const auto axis = static_cast<size_t>(stored.spec.feature_axis);
  if (old_shape.size() != shape.size() || shape[axis] < std::ssize(classes) ||
      old_shape[axis] < std::ssize(before->class_names))
    return std::nullopt;
  Shape resized = old_shape;
  resized[axis] = shape[axis];
  if (resized != shape) return std::nullopt;

  std::vector<float> old_values(CountValues(old_shape));
  file->reader->Read(stored.name, 0, old_values);
  std::vector<float> values(CountValues(shape));
  initializer().Fill(0, values);
  std::map<std::string_view, int64_t> old_rows;
  for (const std::string& name : before->class_names)
    old_rows.emplace(name, old_rows.size());
  const int64_t inner = CountValues(
      Shape(shape.begin() + stored.spec.feature_axis + 1, shape.end()));
  const int64_t outer = std::ssize(values) / inner / shape[axis];
  int64_t kept = 0;
  for (int64_t row = 0; row < std::ssize(classes); ++row) {
    const auto old_row = old_rows.find(classes[row]);
    if (old_row == old_rows.end()) continue;
    ++kept;
    for (int64_t i = 0; i < outer; ++i)
      std::copy_n(&old_values[(i * old_shape[axis] + old_row->second) * inner],
                  inner, &values[(i * shape[axis] + row) * inner]);
  }
  log.Info(fmt::format(
      R"("{}" keeps the values of {} of its {} classes from "{}", by their names)",
      stored.name, kept, classes.size(), file->path));
  return values;
}

}  // namespace singa
