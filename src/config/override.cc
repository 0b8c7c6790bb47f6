#include "config/override.h"

#include <fmt/format.h>

#include <algorithm>
#include <memory>
#include <utility>

#include "base/error.h"
#include "base/text.h"
#include "config/proto_text.h"
#include "proto/job.pb.h"

namespace singa {
namespace {

// The phases that keep the layer, as bits.
int PhasesOf(const LayerProto& layer) {
  int phases = layer.include().empty() ? kTrain | kVal | kTest : 0;
  for (const int phase : layer.include()) phases |= phase;
  for (const int phase : layer.exclude()) phases &= ~phase;
  return phases;
}

bool NamesPhases(const LayerProto& layer) {
  return !layer.include().empty() || !layer.exclude().empty();
}

// The layers with the same phases as `patch`, or else those with one in common.
std::vector<LayerProto*> PickByPhase(std::vector<LayerProto*> layers,
                                     const LayerProto& patch) {
  if (!NamesPhases(patch)) return layers;
  const int phases = PhasesOf(patch);
  for (LayerProto* layer : layers)
    if (PhasesOf(*layer) == phases) return {layer};
  std::erase_if(layers, [phases](const LayerProto* layer) {
    return (PhasesOf(*layer) & phases) == 0;
  });
  return layers;
}

std::vector<std::string> NamesOf(const auto& items) {
  std::vector<std::string> names;
  names.reserve(items.size());
  for (const auto& item : items) names.push_back(item.name());
  return names;
}

void ReplaceValues(const ProtoMessage& patch, const Field* field,
                   ProtoMessage& target) {
  const std::unique_ptr<ProtoMessage> copy(patch.New());
  copy->CopyFrom(patch);
  target.GetReflection()->SwapFields(&target, copy.get(), {field});
}

class Merger {
 public:
  Merger(Positions patch_positions, Positions& positions)
      : patch_positions_(std::move(patch_positions)), positions_(positions) {}

  // Returns whether the job has a table. A `column` is merged into that of its
  // name.
  bool MergeTables(const StoreProto& patch, JobProto& job) {
    bool has_table = false;
    for (LayerProto& layer : *job.mutable_neuralnet()->mutable_layer()) {
      if (layer.type() != kCSVInput) continue;
      has_table = true;
      StoreProto& conf = *layer.mutable_store_conf();
      Merge(patch, conf, {"column"});
      for (const ColumnProto& column : patch.column()) {
        auto& blocks = *conf.mutable_column();
        const auto same = std::find_if(blocks.begin(), blocks.end(),
                                       [&](const ColumnProto& own) {
                                         return own.name() == column.name();
                                       });
        Merge(column, same != blocks.end() ? *same : *conf.add_column());
      }
    }
    return has_table;
  }

  void MergeJob(const JobProto& patch, JobProto& job) {
    // Either of these takes the place of the other.
    if (patch.has_epochs()) job.clear_train_steps();
    if (patch.has_train_steps()) job.clear_epochs();
    Merge(patch, job, {"neuralnet"});
    if (!patch.has_neuralnet()) return;
    Merge(patch.neuralnet(), *job.mutable_neuralnet(), {"layer"});
    for (const LayerProto& layer : patch.neuralnet().layer())
      PlaceLayer(layer, *job.mutable_neuralnet());
  }

  std::vector<std::string> TakeWarnings() { return std::move(warnings_); }

 private:
  void Merge(const ProtoMessage& patch, ProtoMessage& target,
             const std::vector<std::string_view>& skipped = {}) {
    if (positions_.Get(target, "").empty())
      positions_.Set(target, "", patch_positions_.Get(patch, ""));
    for (const Field* field : AllFields(patch)) {
      // A field counts if it has a place: `gpu: []` has no value.
      auto places = patch_positions_.Get(patch, WrittenName(field));
      if (places.empty() ||
          std::count(skipped.begin(), skipped.end(), WrittenName(field)) > 0)
        continue;
      positions_.Set(target, WrittenName(field), std::move(places));
      if (field->message_type() == nullptr || field->is_repeated()) {
        ReplaceValues(patch, field, target);
      } else {
        Merge(ChildOf(patch, field, 0),
              *target.GetReflection()->MutableMessage(&target, field));
      }
    }
  }

  void PlaceLayer(const LayerProto& patch, NetProto& net) {
    if (!patch.has_name())
      throw Error(patch, "a layer needs a name, to say which one changes.");
    std::vector<LayerProto*> same_name;
    for (LayerProto& layer : *net.mutable_layer())
      if (layer.name() == patch.name()) same_name.push_back(&layer);
    const std::vector<LayerProto*> picked = PickByPhase(same_name, patch);

    if (picked.empty() && (patch.has_type() || patch.has_user_type())) {
      warnings_.push_back(fmt::format("{}: layer \"{}\" is added to the net.",
                                      patch_positions_.Where(patch),
                                      patch.name()));
      MergeLayer(patch, *net.add_layer(), {"param"});
    } else if (same_name.size() == 1) {
      if (NamesPhases(patch)) {
        same_name[0]->clear_include();
        same_name[0]->clear_exclude();
      }
      MergeLayer(patch, *same_name[0], {"param"});
    } else if (!picked.empty()) {
      for (LayerProto* layer : picked)
        MergeLayer(patch, *layer, {"param", "include", "exclude"});
    } else {
      throw Error(patch, fmt::format("the job has no layer \"{}\"{} To add a "
                                     "layer, give it a type.",
                                     patch.name(),
                                     same_name.empty()
                                         ? "." + Suggest(patch.name(),
                                                         NamesOf(net.layer()))
                                         : " in those phases."));
    }
  }

  void MergeLayer(const LayerProto& patch, LayerProto& layer,
                  const std::vector<std::string_view>& skipped) {
    Merge(patch, layer, skipped);
    for (int i = 0; i < patch.param_size(); ++i)
      Merge(patch.param(i), FindParam(patch.param(i), i, layer));
  }

  // Finds the param by name; failing that, by position, unless two names would
  // disagree.
  ParamProto& FindParam(const ParamProto& patch, int index, LayerProto& layer) {
    const std::string& name = patch.name();
    for (ParamProto& param : *layer.mutable_param())
      if (!name.empty() && param.name() == name) return param;
    if (index == 0 && name == layer.name() + "_bias") {
      throw Error(patch, fmt::format("the first param of a layer is its "
                                     "weight. Write param {{ }} before \"{}\".",
                                     name));
    }
    if (index >= layer.param_size()) return *layer.add_param();
    if (name.empty() || layer.param(index).name().empty())
      return *layer.mutable_param(index);
    throw Error(patch,
                fmt::format("layer \"{}\" has no param \"{}\".{}", layer.name(),
                            name, Suggest(name, NamesOf(layer.param()))));
  }

  [[nodiscard]] InputError Error(const ProtoMessage& patch,
                                 std::string_view problem) const {
    return InputError{
        fmt::format("{}: {}", patch_positions_.Where(patch), problem)};
  }

  const Positions patch_positions_;
  Positions& positions_;
  std::vector<std::string> warnings_;
};

bool HasOnlyStoreFields(std::string_view text) try {
  StoreProto table;
  ParseProtoText(text, "-override", table);
  return table.ByteSizeLong() > 0;
} catch (const InputError&) {
  return false;
}

}  // namespace

std::vector<std::string> ApplyOverride(std::string_view text, JobProto& job,
                                       Positions& positions) {
  // Fields that only a store_conf has are for each of the job's tables.
  if (StoreProto table; HasOnlyStoreFields(text)) {
    Merger merger(ParseProtoText(text, "-override", table), positions);
    if (merger.MergeTables(table, job)) return merger.TakeWarnings();
  }
  JobProto patch;
  Merger merger(ParseProtoText(text, "-override", patch), positions);
  merger.MergeJob(patch, job);
  return merger.TakeWarnings();
}

}  // namespace singa
