#include "train/restore/initial_values.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "config/same_net.h"
#include "model/checkpoint.h"
#include "model/torch_names.h"
#include "net/ir/plan.h"
#include "optim/outer_step.h"
#include "train/restore/named_rows.h"
#include "train/restore/pretrained_layers.h"

namespace singa {
namespace {

using Kind = StartingPoint::Kind;
using Names = std::vector<std::string>;

std::string ListText(const Names& names) {
  constexpr size_t kShown = 8;
  if (names.empty()) return "none";
  const std::span shown(names.data(), std::min(names.size(), kShown));
  std::string text = fmt::format("\"{}\"", fmt::join(shown, "\", \""));
  if (names.size() > kShown)
    text += fmt::format(" and {} more", names.size() - kShown);
  return text;
}

std::string FilesText(const std::vector<ModelFile>& files) {
  Names paths;
  paths.reserve(files.size());
  for (const ModelFile& file : files) paths.push_back(file.path);
  return ListText(paths);
}

// Throws InputError for a file that has nothing for the net. 0.3 wrote empty
// files for workers without parameters; those may accompany others.
void ReportUnusedArrays(const ParamTable& params, const StartingPoint& start,
                        Log& log) {
  Names wanted;
  std::set<std::string> known;
  for (const StoredParam& param : params) {
    wanted.push_back(param.name);
    known.insert({param.name, TorchName(*param.layer, param.name)});
  }
  const bool all_empty = std::all_of(
      start.files.begin(), start.files.end(),
      [](const ModelFile& file) { return file.reader->arrays().empty(); });
  for (const ModelFile& file : start.files) {
    Names unused;
    bool used = known.empty() || (file.reader->arrays().empty() && !all_empty);
    for (const auto& [name, shape] : file.reader->arrays()) {
      used = used || known.contains(name);
      if (!known.contains(name) && !IsOnlyForResuming(name) &&
          !IsTorchCounter(name))
        unused.push_back(name);
    }
    if (!used) {
      throw InputError(fmt::format(
          "the checkpoint \"{}\" matches no parameter: it has {}, and the net "
          "has {}; name the parameters as in the file, or use another file",
          file.path, ListText(unused), ListText(wanted)));
    }
    if (!unused.empty() && start.kind != Kind::kTrained) {
      log.Warning(fmt::format("the net has no place for {} of \"{}\"",
                              ListText(unused), file.path));
    }
  }
}

// What `file` calls the array, if it has it.
std::string NameIn(const ModelFile& file, const StoredParam& param, int slot) {
  const std::string ours = ArrayName(param.name, slot);
  return file.reader->arrays().contains(ours) ? ours
                                              : TorchName(*param.layer, ours);
}

// The last file that has the array, or null. Throws InputError for a shape
// that differs in more than dimensions of size 1.
const ModelFile* FindArray(const Job& job, const StartingPoint& start,
                           const StoredParam& param, int slot) {
  const std::vector<ModelFile>& files = start.files;
  const auto file =
      std::find_if(files.rbegin(), files.rend(), [&](const ModelFile& each) {
        return each.reader->arrays().contains(NameIn(each, param, slot));
      });
  if (file == files.rend()) return nullptr;
  const std::string name = NameIn(*file, param, slot);
  const auto squeezed = [&](Shape shape) {
    std::erase(shape, 1);
    return param.shape_known ? shape : Shape{CountValues(shape)};
  };
  const Shape& found = file->reader->arrays().at(name);
  if (squeezed(WithFlatFilters(*param.layer, found)) ==
      squeezed(param.spec.shape))
    return &*file;
  throw job.Error(
      *param.layer, "",
      fmt::format("layer \"{}\" needs \"{}\" in the shape {}, but the "
                  "checkpoint \"{}\" has it in the shape {}; give the layer "
                  "its old size, or {}",
                  param.layer->name(), name, ShapeText(param.spec.shape),
                  file->path, ShapeText(found),
                  start.kind == Kind::kFresh
                      ? "the parameter a new name to train it anew"
                      : "train the new net afresh, without -resume"));
}

Initializer InitializerOf(const Job& job, const StoredParam& param) {
  const ParamSpec& spec = param.spec;
  if (IsTrained(spec.role) && param.conf != nullptr && param.conf->has_init()) {
    return Initializer::FromConf(job, param.conf->init(), param.name,
                                 spec.shape, spec.fan_in);
  }
  if (spec.role == ParamRole::kWeight) {
    if (spec.deviation)
      return Initializer::Normal(job.proto().seed(), param.name,
                                 *spec.deviation);
    return Initializer::DefaultWeight(job.proto().seed(), param.name,
                                      spec.fan_in);
  }
  const bool one = spec.role == ParamRole::kScale ||
                   spec.role == ParamRole::kRunningVariance;
  return Initializer::Constant(one ? 1 : 0);
}

// A test alone has no plan of the training net, so it goes by names. A job
// that only tests expects all of its parameters from the model.
bool TrainingHolds(const Job& job, const RunPlan& plan,
                   const StoredParam& param) {
  if (plan.train) return param.in_training;
  if (!job.proto().has_updater()) return true;
  for (const LayerProto& layer : job.proto().neuralnet().layer()) {
    if (!InPhase(layer, kTrain)) continue;
    if (layer.name() == param.layer->name()) return true;
    for (const ParamProto& conf : layer.param()) {
      if (conf.name() == param.name) return true;
    }
  }
  return false;
}

// Throws for a parameter that nothing gives a value but chance.
void RequireMeantUntrained(const Job& job, const StoredParam& param) {
  const ParamGenProto& init = param.options().init();
  if (param.options().has_init() && init.type() == kConstant) return;
  throw job.Error(
      *param.layer, "",
      fmt::format(
          "layer \"{}\" needs \"{}\", which the training net lacks and so "
          "never trains. Name the layer as its counterpart in training, tie "
          "its params with share_from, or load them with checkpoint_path",
          param.layer->name(), param.name));
}

// For a parameter that is resumed without its optimiser state. Adam corrects
// its averages by the count of all updates, so its first steps would be too
// long.
void RequireNoBiasCorrection(const Job& job, const StoredParam& param,
                             const StartingPoint& start) {
  const UpdaterProto& updater = job.proto().updater();
  const bool corrects = updater.type() == kAdam || updater.type() == kAdamW ||
                        updater.type() == kAdamMax;
  // Under SINGA 0.3's files, which have no state, the count starts again too.
  if (!corrects || updater.has_user_type() || !start.files.front().state ||
      FindArray(job, start, param, 0) == nullptr)
    return;
  throw job.Error(
      *param.layer, "",
      fmt::format(
          "layer \"{}\" was frozen, so the checkpoint has no optimiser state "
          "to resume it with. To train it from here on, start a run in a new "
          "workspace with checkpoint_path: \"{}\"",
          param.layer->name(), start.files.front().path));
}

// The pretrained model that gives a parameter which no file has, or null. A
// layer that training lacks is more likely misnamed, unless it is frozen.
const PretrainedModel* BaseFor(const Job& job, const RunPlan& plan,
                               const StartingPoint& start,
                               const StoredParam& param) {
  const LayerProto& layer = *param.layer;
  if (!IsPretrained(layer) || param.spec.is_added) return nullptr;
  if (!start.pretrained->IsLeftToBase(layer, NameInBase(param)) &&
      (TrainingHolds(job, plan, param)
           ? start.kind != Kind::kFresh && start.pretrained->IsStored(layer)
           : !layer.frozen()))
    return nullptr;
  const PretrainedModel& base = start.pretrained->BaseOf(job, layer);
  const auto array = base.weights->arrays().find(NameInBase(param));
  if (array != base.weights->arrays().end() &&
      CountValues(array->second) == CountValues(param.spec.shape))
    return &base;
  throw PretrainedError(
      job, layer,
      fmt::format("it has changed since the checkpoint, and has no \"{}\" of "
                  "the shape {}; restore it, or remove checkpoint_path",
                  NameInBase(param), ShapeText(param.spec.shape)));
}

void ReportAbsent(const Job& job, const Names& trained,
                  const StartingPoint& start, Log& log) {
  if (start.kind == Kind::kTrained && start.files.empty()) {
    if (!trained.empty()) throw NoTrainedModel(job);
    if (job.proto().has_updater())
      log.Warning(
          "the job has no checkpoint yet, so the model is as pretrained");
  }
  if (!trained.empty() && start.kind != Kind::kFresh) {
    throw InputError(fmt::format(
        "the checkpoint {} lacks {}; use the job that trained it, or start a "
        "new training run from it with checkpoint_path",
        FilesText(start.files), ListText(trained)));
  }
  if (!trained.empty() && !start.files.empty()) {
    log.Warning(fmt::format("initialising {}, which {} lacks",
                            ListText(trained), FilesText(start.files)));
  }
}

}  // namespace

InitialValues::InitialValues(const Job& job, const RunPlan& plan,
                             const StartingPoint& start, Log& log)
    : params_(plan.params) {
  ReportUnusedArrays(params_, start, log);
  const int state_count = start.kind == Kind::kResumed ? plan.state_count : 0;
  Names absent_trained;
  Names unloaded;  // Frozen weights that nothing gives a value.

  for (int index = 0; index < std::ssize(params_); ++index) {
    const StoredParam& param = params_[index];
    if (start.keeps_frozen && (param.frozen || param.spec.frozen) &&
        !param.trained())
      continue;
    if (param.spec.role == ParamRole::kCarriedState) {
      // With another batch size, or from a job without it, it starts at zero.
      const ArrayShapes* saved = start.kind == Kind::kResumed
                                     ? &start.files.front().reader->arrays()
                                     : nullptr;
      if (saved != nullptr && saved->contains(param.name) &&
          saved->at(param.name) == param.spec.shape)
        sources_.push_back({index, 0, &start.files.front()});
      continue;
    }
    if (auto rows = RowsByName(
            job, plan, index, start, [&] { return InitializerOf(job, param); },
            log)) {
      sources_.push_back({index, 0, std::move(rows).value()});
      continue;
    }
    for (int slot = 0; slot < ParamStore::Slots(param, state_count); ++slot) {
      if (const ModelFile* file = FindArray(job, start, param, slot)) {
        sources_.push_back({index, slot, file});
      } else if (slot > 0) {
        RequireNoBiasCorrection(job, param, start);
      } else {
        if (const PretrainedModel* base = BaseFor(job, plan, start, param)) {
          sources_.push_back({index, slot, base});
          continue;
        }
        // Without a checkpoint, adapters are at no effect.
        if (param.spec.is_added && start.files.empty()) {
          sources_.push_back({index, slot, InitializerOf(job, param)});
          continue;
        }
        const bool trained = TrainingHolds(job, plan, param);
        if (trained) {
          absent_trained.push_back(param.name);
          if (param.frozen && param.spec.role == ParamRole::kWeight)
            unloaded.push_back(param.name);
        } else {
          RequireMeantUntrained(job, param);
        }
        if (!trained || start.kind == Kind::kFresh)
          sources_.push_back({index, slot, InitializerOf(job, param)});
      }
    }
    for (const int slot : plan.SavedSlots(param)) {
      if (slot < kOuterSlot || start.kind != Kind::kResumed) continue;
      if (const ModelFile* file = FindArray(job, start, param, slot))
        sources_.push_back({index, slot, file});
    }
  }
  ReportAbsent(job, absent_trained, start, log);
  if (!unloaded.empty()) {
    log.Warning(fmt::format(
        "{} will keep their first values, as they are frozen and no "
        "checkpoint_path loads them",
        ListText(unloaded)));
  }
  for (const ModelFile& file : start.files) {
    if (start.kind != Kind::kFresh) RequireSameNet(job, file.job, file.path);
  }
}

void InitialValues::Load(ParamArrays& store) const {
  for (const Source& source : sources_) {
    ForEachChunk(CountValues(params_[source.param].spec.shape),
                 [&](int64_t first, std::span<float> values) {
                   Fill(source, first, values);
                   store.Write(source.param, source.slot, first, values);
                 });
  }
}

void InitialValues::Check() const {
  for (const Source& source : sources_) {
    if (std::holds_alternative<Initializer>(source.origin)) continue;
    ForEachChunk(CountValues(params_[source.param].spec.shape),
                 [&](int64_t first, std::span<float> values) {
                   Fill(source, first, values);
                 });
  }
}

void InitialValues::Read(int param, int64_t first,
                         std::span<float> values) const {
  Fill(SourceOf(param), first, values);
}

const PretrainedModel* InitialValues::BaseOf(int param) const {
  const auto* base =
      std::get_if<const PretrainedModel*>(&SourceOf(param).origin);
  return base == nullptr ? nullptr : *base;
}

const InitialValues::Source& InitialValues::SourceOf(int param) const {
  return *std::partition_point(
      sources_.begin(), sources_.end(),
      [&](const Source& source) { return source.param < param; });
}

void InitialValues::Fill(const Source& source, int64_t first,
                         std::span<float> values) const {
  if (const auto* initializer = std::get_if<Initializer>(&source.origin)) {
    initializer->Fill(first, values);
    return;
  }
  if (const auto* all = std::get_if<std::vector<float>>(&source.origin)) {
    std::copy_n(all->begin() + first, values.size(), values.begin());
    return;
  }
  if (const auto* base = std::get_if<const PretrainedModel*>(&source.origin)) {
    const std::string name = NameInBase(params_[source.param]);
    (*base)->weights->Read(name, first, values);
    if (!FindNotFinite(values)) return;
    throw InputError(fmt::format(
        "the model \"{}\" has a value in \"{}\" that is not finite; copy it "
        "again, or use another",
        (*base)->path, name));
  }
  const ModelFile& file = *std::get<const ModelFile*>(source.origin);
  const std::string name = NameIn(file, params_[source.param], source.slot);
  file.reader->Read(name, first, values);
  if (const std::optional<size_t> bad = FindNotFinite(values)) {
    throw InputError(fmt::format(
        "the checkpoint \"{}\" has {} as value {} of \"{}\", which is not "
        "finite; use one from before the training diverged",
        file.path, values[*bad], first + *bad, name));
  }
}

}  // namespace singa
