#include "data/store.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <filesystem>
#include <numeric>

#include "base/text.h"
#include "data/ark_reader.h"
#include "data/example_data.h"
#include "data/readers.h"

namespace singa {
namespace {

struct Backend {
  std::string_view name;
  LayerType layer_type;
  std::unique_ptr<DataSet> (*read)(const ReadOptions&);
};

constexpr std::array kBackends{
    Backend{"kvfile", kRecordInput, ReadKvfileRecords},
    Backend{"idx", kRecordInput, ReadIdx},
    Backend{"cifar10", kRecordInput, ReadCifar10},
    Backend{"ark", kRecordInput, nullptr},  // Its files are read together.
    Backend{"textfile", kCSVInput, ReadCsv},
    Backend{"kvfile", kCSVInput, ReadKvfileCsv},
};

std::string BackendName(const LayerProto& layer) {
  const StoreProto& conf = layer.store_conf();
  if (conf.has_backend()) return conf.backend();
  if (layer.type() == kCSVInput) return "textfile";
  return conf.label_path().empty() ? "kvfile" : "idx";
}

std::string WrittenSeparators(const StoreProto& conf) {
  return conf.has_separator() ? conf.separator() : "";
}

}  // namespace

Store::Store(const Job& job, const LayerProto& layer)
    : job_(job),
      layer_(layer),
      conf_(layer.store_conf()),
      shape_(conf_.shape().begin(), conf_.shape().end()),
      batch_size_(std::accumulate(conf_.batchsize().begin(),
                                  conf_.batchsize().end(), int64_t{0})) {
  ChooseReader();
  CheckPaths();
  CheckContext();
  if (layer.type() == kCSVInput) CheckSeparator();
  if (batch_size_ < 1) {
    throw job.Error(conf_, "batchsize",
                    fmt::format("layer \"{}\" needs a `batchsize` of at least "
                                "1 in its store_conf",
                                layer.name()));
  }
  CheckBatchValues(shape_);
}

std::unique_ptr<DataSet> Store::OpenData(int64_t memory_limit) const {
  if (is_ark()) return OpenArk(memory_limit);
  std::vector<std::unique_ptr<DataSet>> parts;
  for (int i = 0; i < conf_.path_size(); ++i) {
    const std::string& path = conf_.path(i);
    try {
      parts.push_back(reader_(
          {.path = path,
           .label_path = conf_.label_path().empty() ? "" : conf_.label_path(i),
           .shape = shape_,
           .separators = WrittenSeparators(conf_),
           .has_label = conf_.has_label(),
           .memory_limit = memory_limit / conf_.path_size()}));
    } catch (const InputError& error) {
      throw job_.Error(conf_, "path",
                       fmt::format("{}{}", error.what(), WhereToGet(path)), i);
    }
    const Shape& first = parts.front()->summary().shape;
    const Shape& shape = parts.back()->summary().shape;
    if (shape != first) {
      throw job_.Error(
          conf_, "path",
          fmt::format("{} has records of shape {}, but {} has {}; the files of "
                      "one layer need one shape",
                      path, ShapeText(shape), conf_.path(0), ShapeText(first)),
          i);
    }
    CheckBatchValues(shape);
  }
  return Concatenate(std::move(parts));
}

Normalizer Store::OpenNormalizer(const Shape& shape) const {
  std::vector<float> mean{conf_.mean_value()};
  std::vector<float> deviation{conf_.has_std_value() ? conf_.std_value() : 1};
  if (conf_.has_mean_file())
    mean = ReadStatistic("mean_file", conf_.mean_file(), shape);
  if (conf_.has_std_file())
    deviation = ReadStatistic("std_file", conf_.std_file(), shape);

  // The kernels take a subnormal number for zero.
  const auto zero = std::find_if(deviation.begin(), deviation.end(),
                                 [](float x) { return !std::isnormal(x); });
  if (zero != deviation.end()) {
    const bool file = conf_.has_std_file();
    throw job_.Error(
        conf_, file ? "std_file" : "std_value",
        fmt::format(
            "{} is {}, and samples cannot be divided by that; write 1 "
            "to leave them unscaled",
            file ? fmt::format("value {} of the std_file {}",
                               zero - deviation.begin() + 1, conf_.std_file())
                 : "std_value",
            *zero));
  }
  return {std::move(mean), std::move(deviation)};
}

void Store::ChooseReader() {
  const std::string name = BackendName(layer_);
  std::vector<std::string> names;
  std::string problem;
  for (const Backend& backend : kBackends) {
    names.emplace_back(backend.name);
    if (backend.name != name) continue;
    if (backend.layer_type == layer_.type()) {
      reader_ = backend.read;
      return;
    }
    problem = fmt::format("backend \"{}\" needs a layer of type {}, not {}",
                          name, LayerType_Name(backend.layer_type),
                          LayerType_Name(layer_.type()));
  }
  if (name == "hdfsfile") {
    problem =
        "backend \"hdfsfile\" is not supported; copy the data to a local or "
        "mounted disk and use \"kvfile\" or \"textfile\"";
  } else if (problem.empty()) {
    problem = fmt::format(
        "unknown backend \"{}\"; use \"kvfile\", \"idx\", \"cifar10\" or "
        "\"ark\" with "
        "kRecordInput, or \"textfile\" with kCSVInput.{}",
        name, Suggest(name, names));
  }
  throw job_.Error(conf_, "backend", problem);
}

void Store::CheckPaths() const {
  if (conf_.path().empty()) {
    throw job_.Error(layer_, "store_conf",
                     fmt::format("layer \"{}\" names no data file; write "
                                 "store_conf {{ path: \"FILE\" }}",
                                 layer_.name()));
  }
  if (conf_.label_path().empty() || is_ark()) return;
  if (reader_ != ReadIdx) {
    throw job_.Error(
        conf_, "label_path",
        fmt::format("`label_path` is for backend \"idx\" or \"ark\"; remove "
                    "it, as \"{}\" keeps labels with the samples",
                    BackendName(layer_)));
  }
  if (conf_.label_path_size() != conf_.path_size()) {
    throw job_.Error(conf_, "label_path",
                     fmt::format("{} `label_path` for {} `path`; write one for "
                                 "each, in the same order",
                                 conf_.label_path_size(), conf_.path_size()));
  }
}

void Store::CheckContext() const {
  if (is_ark() || !(conf_.has_left_context() || conf_.has_right_context()))
    return;
  const std::string_view field =
      conf_.has_left_context() ? "left_context" : "right_context";
  throw job_.Error(
      conf_, field,
      fmt::format("`{}` is for backend \"ark\", but {} is read as \"{}\", "
                  "which has no frames; remove it, or write backend: \"ark\"",
                  field, conf_.path(0), BackendName(layer_)));
}

void Store::CheckSeparator() const {
  const std::string& separators = conf_.separator();
  const auto is_ascii = [](unsigned char letter) { return letter < 0x80; };
  if (separators.empty() ||
      separators.find_first_of("0123456789.+-eE\"\r\n") != std::string::npos ||
      !std::all_of(separators.begin(), separators.end(), is_ascii)) {
    throw job_.Error(
        conf_, "separator",
        fmt::format("separator \"{}\" cannot divide numbers; write the ASCII "
                    "characters that do, such as \",\", \";\" or \"\\t\"",
                    separators));
  }
}

void Store::CheckBatchValues(const Shape& shape) const {
  if (CountValues({batch_size_, CountValues(shape)}) <= kMaxTensorValues)
    return;
  throw job_.Error(
      conf_, "batchsize",
      fmt::format("a batch of {} samples of shape {} has more than the {} "
                  "values that a tensor may hold; lower `batchsize` or `shape`",
                  batch_size_, ShapeText(shape), kMaxTensorValues));
}

std::unique_ptr<DataSet> Store::OpenArk(int64_t memory_limit) const {
  ArkReader reader({.left_context = conf_.left_context(),
                    .right_context = conf_.right_context(),
                    .shape = shape_,
                    .feature_files = conf_.path_size(),
                    .memory_limit = memory_limit});
  const auto add_all = [&](std::string_view field, const auto& paths,
                           auto add) {
    for (int i = 0; i < paths.size(); ++i) {
      try {
        (reader.*add)(paths[i]);
      } catch (const InputError& error) {
        throw job_.Error(
            conf_, field,
            fmt::format("{}{}", error.what(), WhereToGet(paths[i])), i);
      }
    }
  };
  add_all("label_path", conf_.label_path(), &ArkReader::AddAlignments);
  add_all("path", conf_.path(), &ArkReader::AddFeatures);
  std::unique_ptr<DataSet> data = std::move(reader).Finish();
  CheckBatchValues(data->summary().shape);
  return data;
}

std::vector<float> Store::ReadStatistic(std::string_view field,
                                        const std::string& path,
                                        const Shape& shape) const {
  const bool csv = layer_.type() == kCSVInput;
  try {
    // A single sample is needed in memory anyway; a kvfile may hold many.
    const int64_t limit = (int64_t{1} << 20) + 8 * CountValues(shape);
    const std::unique_ptr<DataSet> data = (csv ? reader_ : ReadKvfileRecords)(
        {.path = path,
         .label_path = "",
         .shape = shape,
         .separators = WrittenSeparators(conf_),
         .has_label = false,
         .memory_limit = limit,
         .first_only = true});
    std::vector<std::byte> scratch;
    const Sample sample = data->Get(0, scratch);
    std::vector<float> values(CountValues(shape));
    DecodeValues(sample.type, sample.values, values);
    return values;
  } catch (const InputError& error) {
    throw job_.Error(
        conf_, field,
        fmt::format("the {} must be {}, but: {}", field,
                    csv ? "a line with a number per feature and no label"
                        : "a kvfile whose first record has a value per feature",
                    error.what()));
  }
}

}  // namespace singa
