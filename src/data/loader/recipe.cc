#include "data/loader/recipe.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "data/loader/store.h"
#include "data/loader/table_input.h"
#include "proto/job.pb.h"

namespace singa {
namespace {

// The mean or the std of a store_conf.
struct WrittenStatistic {
  static WrittenStatistic Mean(const StoreProto& conf) {
    return {"mean", conf.has_mean_file(), conf.has_mean_value(),
            conf.mean_file(), conf.mean_value()};
  }
  static WrittenStatistic Deviation(const StoreProto& conf) {
    return {"std", conf.has_std_file(), conf.has_std_value(), conf.std_file(),
            conf.has_std_value() ? conf.std_value() : 1};
  }

  [[nodiscard]] std::string field() const {
    return name + (has_file ? "_file" : "_value");
  }

  std::string name;
  bool has_file, has_value;
  std::string file;
  float value;
};

// The layer that `layer` stands in for outside training, or else `layer`.
const LayerProto& NamesakeInTraining(const Job& job, const LayerProto& layer) {
  const LayerProto* other = TrainingLayer(job, layer.name());
  return other != nullptr && other->type() == layer.type() ? *other : layer;
}

// One value stands for any number of equal ones.
bool AreEqual(const std::vector<float>& a, const std::vector<float>& b) {
  if (a.size() > 1 && b.size() > 1) return a == b;
  const auto is_first = [&](float value) { return value == a.front(); };
  return std::all_of(a.begin(), a.end(), is_first) &&
         std::all_of(b.begin(), b.end(), is_first);
}

Statistic Choose(const Job& job, const LayerProto& layer, const Shape& shape,
                 WrittenStatistic (*written_in)(const StoreProto&),
                 const Statistic& known) {
  const StoreProto& conf = layer.store_conf();
  WrittenStatistic written = written_in(conf);
  const bool is_silent = !written.has_file && !written.has_value;
  if (!known.values.empty() &&
      (is_silent || (written.has_file && written.file == known.file))) {
    if (known.values.size() == 1 ||
        std::ssize(known.values) == CountValues(shape))
      return known;
    throw job.Error(
        conf, "shape",
        fmt::format("this data has shape {}, but the model's {} has {} values; "
                    "use data like the training data",
                    ShapeText(shape), written.name, known.values.size()));
  }
  const LayerProto& writer = is_silent ? NamesakeInTraining(job, layer) : layer;
  written = written_in(writer.store_conf());
  Statistic own{{written.value}};
  if (written.has_file)
    own = {
        Store(job, writer).ReadStatistic(written.field(), written.file, shape),
        written.file};
  // A test set may come with a file of its own statistics.
  if (known.values.empty() || AreEqual(own.values, known.values) ||
      (written.has_file && !known.file.empty() && !InPhase(layer, kTrain)))
    return own;
  throw job.Error(
      conf, written.field(),
      fmt::format("this {} is not the one that the model learns with, which is "
                  "{}; remove the field to take the model's",
                  written.field(),
                  known.file.empty() ? fmt::format("{}_value: {}", written.name,
                                                   known.values.front())
                                     : "that of " + known.file));
}

void RequireDivisor(const Job& job, const StoreProto& conf,
                    const Statistic& deviation) {
  const std::vector<float>& values = deviation.values;
  // The kernels take a subnormal number for zero.
  const auto zero = std::find_if(values.begin(), values.end(),
                                 [](float x) { return !std::isnormal(x); });
  if (zero == values.end()) return;
  const bool file = !deviation.file.empty();
  throw job.Error(
      conf, file ? "std_file" : "std_value",
      fmt::format("{} is {}, and samples cannot be divided by that; write 1 to "
                  "leave them unscaled",
                  file ? fmt::format("value {} of the std_file {}",
                                     zero - values.begin() + 1, deviation.file)
                       : "std_value",
                  *zero));
}

Scaling ScalingBy(std::vector<float> mean, std::vector<float> deviation) {
  const size_t size = std::max(mean.size(), deviation.size());
  if (size == 1 && mean[0] == 0 && deviation[0] == 1) return {};
  mean.resize(size, mean.front());
  deviation.resize(size, deviation.front());
  return {std::move(mean), std::move(deviation)};
}

}  // namespace

std::optional<float> MissingValueOf(const Job& job, const LayerProto& layer,
                                    const InputMetadata* model) {
  const StoreProto& conf = layer.store_conf();
  const std::optional<float> known =
      model != nullptr ? model->recipe.missing_value : std::nullopt;
  if (!conf.has_missing_value()) return known;
  if (!known || *known == conf.missing_value()) return conf.missing_value();
  throw job.Error(conf, "missing_value",
                  fmt::format("missing_value is {}, but the model learns with "
                              "{}; remove the field to take the model's",
                              conf.missing_value(), *known));
}

std::optional<bool> IsBlueFirst(const Job& job, const LayerProto& layer,
                                const InputMetadata* model) {
  const auto of = [&](const auto& conf) {
    std::optional<bool> order;
    if (model != nullptr) order = model->recipe.blue_first;
    if (!conf.has_channel_order()) return order;
    const bool written = conf.channel_order() == kBGR;
    if (!order) order = written;
    if (*order == written) return order;
    throw job.Error(conf, "channel_order",
                    fmt::format("the model learns with channel_order: {}; "
                                "remove the field to take that",
                                written ? "kRGB" : "kBGR"));
  };
  const DataProto* raw = RawConfOf(layer);
  return raw != nullptr ? of(*raw) : of(layer.store_conf());
}

Scaling CompleteRecipe(const Job& job, const LayerProto& layer,
                       const Shape& shape, InputMetadata& metadata) {
  InputRecipe& recipe = metadata.recipe;
  recipe.missing_value = MissingValueOf(job, layer, &metadata);
  AddMissingMarks(layer.store_conf(), metadata.columns);
  recipe.blue_first = IsBlueFirst(job, layer, &metadata);
  if (!recipe.blue_first && BackendOf(job, layer).name == "images")
    recipe.blue_first = false;
  const bool is_standardized = !metadata.scaling.empty();
  if (is_standardized) recipe.mean = recipe.deviation = {};
  recipe.mean = Choose(job, layer, shape, WrittenStatistic::Mean, recipe.mean);
  recipe.deviation =
      Choose(job, layer, shape, WrittenStatistic::Deviation, recipe.deviation);
  RequireDivisor(job, layer.store_conf(), recipe.deviation);
  Scaling written = ScalingBy(recipe.mean.values, recipe.deviation.values);
  if (!is_standardized) return written;
  if (written.empty()) return metadata.scaling;
  throw job.Error(
      layer.store_conf(), "",
      "this layer has a mean or std of its own, but the model takes them from "
      "its training data (`standardize`); remove them here");
}

}  // namespace singa
