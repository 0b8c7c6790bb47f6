#include "config/input_options.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "config/fields.h"
#include "proto/job.pb.h"

namespace singa {
namespace {

bool Lists(const auto& phases, Phase phase) {
  return std::find(phases.begin(), phases.end(), phase) != phases.end();
}

bool HoldsOut(const LayerProto& layer) {
  return layer.store_conf().validation_share() > 0 &&
         (layer.type() == kCSVInput || layer.type() == kRecordInput);
}

class InputChecker {
 public:
  InputChecker(const Job& job, const LayerProto& layer)
      : job_(job), layer_(layer), conf_(layer.store_conf()) {}

  void Run() const {
    CheckMarks();
    CheckLabels();
    CheckClassNames();
    if (HoldsOut(layer_)) CheckHoldOut();
    if (!conf_.standardize()) return;
    RefuseBeside("`standardize`, which takes the mean and std from the data",
                 {"mean_value", "mean_file", "std_value", "std_file"});
  }

 private:
  void RefuseBeside(std::string_view other,
                    std::initializer_list<std::string_view> names) const {
    for (const Field* field : SetFields(conf_)) {
      if (std::find(names.begin(), names.end(), field->name()) == names.end())
        continue;
      throw job_.Error(conf_, field->name(),
                       fmt::format("`{}` contradicts {}; remove one of them",
                                   field->name(), other));
    }
  }

  void CheckMarks() const {
    if (layer_.type() != kCSVInput) return;
    const std::string& separators = conf_.separator();
    const auto is_ascii = [](unsigned char letter) { return letter < 0x80; };
    if (separators.empty() ||
        separators.find_first_of("0123456789.+-eE\"\r\n") !=
            std::string::npos ||
        !std::all_of(separators.begin(), separators.end(), is_ascii)) {
      throw job_.Error(
          conf_, "separator",
          fmt::format("separator \"{}\" cannot divide numbers; write the ASCII "
                      "characters that do, such as \",\", \";\" or \"\\t\"",
                      separators));
    }
    const std::string& mark = conf_.decimal_mark();
    if (!conf_.has_decimal_mark() || mark == "." || mark == ",") return;
    throw job_.Error(
        conf_, "decimal_mark",
        fmt::format("decimal_mark is \"{}\"; write \".\" or \",\"", mark));
  }

  void CheckLabels() const {
    if (!conf_.has_label())
      RefuseBeside("has_label: false",
                   {"label_column", "label_type", "class_name"});
    if (conf_.label_column_size() > 1 && conf_.has_label_type() &&
        conf_.label_type() != kRealValue) {
      throw job_.Error(
          conf_, "label_column",
          fmt::format("there are {} `label_column`, but a sample has one "
                      "class; keep one, or write label_type: kRealValue",
                      conf_.label_column_size()));
    }
    if (conf_.label_type() == kRealValue || conf_.label_column_size() > 1)
      RefuseBeside("real-valued targets", {"class_name"});
  }

  void CheckClassNames() const {
    std::set<std::string_view> names;
    for (int i = 0; i < conf_.class_name_size(); ++i) {
      const std::string& name = conf_.class_name(i);
      if (!name.empty() && names.insert(name).second) continue;
      throw job_.Error(conf_, "class_name",
                       fmt::format("class_name \"{}\" is {}; give each class a "
                                   "name of its own",
                                   name, name.empty() ? "empty" : "repeated"),
                       i);
    }
  }

  void CheckHoldOut() const {
    if (!InPhase(layer_, kTrain)) {
      throw job_.Error(conf_, "validation_share",
                       "validation_share holds samples out of training, but "
                       "this layer is not in the training net; move the field "
                       "to the layer that is");
    }
    for (const LayerProto& other : job_.proto().neuralnet().layer()) {
      if (&other == &layer_ || other.name() != layer_.name() ||
          !Lists(other.include(), kVal)) {
        continue;
      }
      throw job_.Error(
          conf_, "validation_share",
          fmt::format("validation_share makes this layer serve the validation "
                      "net, which has a layer \"{}\" at {}; remove one of them",
                      other.name(), job_.Where(other)));
    }
  }

  const Job& job_;
  const LayerProto& layer_;
  const StoreProto& conf_;
};

}  // namespace

void CheckInputOptions(const Job& job) {
  for (const LayerProto& layer : job.proto().neuralnet().layer()) {
    if (layer.type() == kCSVInput || layer.type() == kRecordInput)
      InputChecker(job, layer).Run();
  }
}

void ValidateOnHoldOut(JobProto& job) {
  std::set<std::string> names;
  for (const LayerProto& layer : job.neuralnet().layer()) {
    if (HoldsOut(layer)) names.insert(layer.name());
  }
  if (names.empty()) return;
  for (LayerProto& layer : *job.mutable_neuralnet()->mutable_layer()) {
    if (!names.contains(layer.name())) continue;
    auto& excluded = *layer.mutable_exclude();
    excluded.erase(std::remove(excluded.begin(), excluded.end(), kVal),
                   excluded.end());
    if (layer.include().empty()) {
      if (!HoldsOut(layer)) layer.add_exclude(kVal);
    } else if (HoldsOut(layer) && !Lists(layer.include(), kVal)) {
      layer.add_include(kVal);
    }
  }
  constexpr int kValidations = 10;
  if (!job.has_validate_steps()) job.set_validate_steps(-1);
  if (!job.has_validate_freq() && !job.has_epochs())
    job.set_validate_freq(std::max(1, job.train_steps() / kValidations));
}

}  // namespace singa
