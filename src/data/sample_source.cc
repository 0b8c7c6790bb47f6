#include "data/sample_source.h"

#include <fmt/format.h>

#include <utility>

#include "data/readers.h"
#include "data/store.h"

namespace singa {
namespace {

constexpr std::string_view kSetLabels = "set `label` in each record";
constexpr std::string_view kAddOutputs = ", or give the net more outputs";

std::string_view HowToAddLabels(const LayerProto& layer) {
  if (layer.type() == kCSVInput)
    return "start each line with one and remove has_label: false";
  const std::string& backend = layer.store_conf().backend();
  return backend == "idx" || backend == "ark"
             ? "name their file in `label_path`"
             : kSetLabels;
}

std::string_view HowToFitLabels(const StoreProto& conf) {
  if (conf.backend() != "ark") return kAddOutputs;
  return ", or give the net more outputs. Kaldi's ali.*.gz hold transition "
         "ids, which ali-to-pdf turns into senone ids";
}

SampleSource OpenStore(const Job& job, const LayerProto& layer,
                       int64_t memory_limit) {
  const StoreProto& conf = layer.store_conf();
  const Store store(job, layer);
  std::unique_ptr<DataSet> data = store.OpenData(memory_limit);
  const DataSummary& summary = data->summary();
  return {.data = std::move(data),
          .normalizer = store.OpenNormalizer(summary.shape),
          .order = SampleOrder(job.proto().seed(), summary.samples,
                               conf.shuffle(), conf.random_skip()),
          .batch_size = store.batch_size(),
          .prefetching = conf.has_prefetching()
                             ? std::optional(conf.prefetching())
                             : std::nullopt,
          .conf = &conf,
          .paths = {conf.path().begin(), conf.path().end()},
          .how_to_add_labels = HowToAddLabels(layer),
          .how_to_fit_labels = HowToFitLabels(conf)};
}

// Values as they are stored, for a parser layer to scale.
SampleSource OpenImages(const Job& job, const DataProto& conf,
                        std::unique_ptr<DataSet> (*read)(const ReadOptions&),
                        int64_t memory_limit) {
  ReadOptions options;
  options.path = conf.path();
  options.memory_limit = memory_limit;
  std::unique_ptr<DataSet> data;
  try {
    data = read(options);
  } catch (const InputError& error) {
    throw job.Error(conf, "path", error.what());
  }
  const DataSummary& summary = data->summary();
  if (conf.batchsize() * CountValues(summary.shape) > kMaxTensorValues) {
    throw job.Error(
        conf, "batchsize",
        fmt::format("a batch of {} samples of shape {} has more than the {} "
                    "values that a tensor may hold; lower `batchsize`",
                    conf.batchsize(), ShapeText(summary.shape),
                    kMaxTensorValues));
  }
  return {.data = std::move(data),
          .normalizer = Normalizer({0.0F}, {1.0F}),
          .order = SampleOrder(job.proto().seed(), summary.samples,
                               /*shuffle=*/false, conf.random_skip()),
          .batch_size = conf.batchsize(),
          .prefetching = std::nullopt,
          .conf = &conf,
          .paths = {conf.path()},
          .how_to_add_labels = kSetLabels,
          .how_to_fit_labels = kAddOutputs};
}

}  // namespace

SampleSource SampleSource::Open(const Job& job, const LayerProto& layer,
                                int64_t memory_limit) {
  if (layer.type() == kShardData)
    return OpenImages(job, layer.sharddata_conf(), ReadShard, memory_limit);
  if (layer.type() == kLMDBData)
    return OpenImages(job, layer.lmdbdata_conf(), ReadLmdb, memory_limit);
  return OpenStore(job, layer, memory_limit);
}

}  // namespace singa
