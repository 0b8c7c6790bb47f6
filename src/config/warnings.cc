#include "config/warnings.h"

#include <fmt/format.h>

#include <algorithm>
#include <initializer_list>
#include <set>
#include <string_view>
#include <utility>

#include "config/annotations.h"
#include "config/fields.h"
#include "config/option_blocks.h"
#include "proto/job.pb.h"

namespace singa {
namespace {

constexpr std::string_view kBeyondSources =
    "has more values than srclayers, and the extra ones have no effect";

class Collector {
 public:
  explicit Collector(const Job& job) : job_(job) {}

  std::vector<std::string> Run() && {
    ForEachMessage(job_.proto(), [this](const ProtoMessage& message,
                                        const std::string& /*label*/) {
      InspectAny(message);
    });
    Inspect(job_.proto());
    Inspect(job_.proto().neuralnet());
    Inspect(job_.proto().updater());
    Inspect(job_.proto().updater().learning_rate());
    for (const LayerProto& layer : job_.proto().neuralnet().layer())
      Inspect(layer);
    return std::move(warnings_);
  }

 private:
  // Says "NAME PROBLEM." if the field is written and has had no warning yet.
  void Warn(const ProtoMessage& message, const std::string& name,
            std::string_view problem) {
    const Field* field = SchemaField(
        fmt::format("{}.{}", message.GetDescriptor()->name(), name));
    if (CountOf(message, field) == 0 || !warned_.insert(field).second) return;
    warnings_.push_back(
        fmt::format("{}: {} {}.", job_.Where(message, name), name, problem));
  }

  void NoEffect(const ProtoMessage& message,
                std::initializer_list<std::string> names,
                std::string_view reason) {
    for (const std::string& name : names)
      Warn(message, name, fmt::format("has no effect {}", reason));
  }

  void InspectAny(const ProtoMessage& message) {
    const auto block = OptionBlockOf(job_, message);
    for (const Field* field : SetFields(message)) {
      const std::string& name = field->name();
      if (!field->is_extension() && IsIgnored(field))
        NoEffect(message, {name}, "and can be removed");
      if (block && !field->is_extension() && name.ends_with("_conf") &&
          name != block->name && name != block->second_name)
        NoEffect(message, {name}, "with type " + block->type_name);
    }
  }

  void Inspect(const JobProto& job) {
    NoEffect(job, {"resume"}, "in a job file; pass the -resume flag");
    if (job.has_threads())
      NoEffect(job, {"num_openblas_threads"}, "beside threads");
    if (job.test_freq() > 0 && job.test_steps() == 0)
      NoEffect(job, {"test_freq"}, "while test_steps is 0 (-1 is all)");
    if (job.validate_freq() > 0 && job.validate_steps() == 0)
      NoEffect(job, {"validate_freq"}, "while validate_steps is 0 (-1 is all)");
    if (job.validate_freq() == 0 && job.validate_steps() != 0)
      NoEffect(job, {"validate_steps"}, "while validate_freq is 0");
    if (job.warmup_steps() > 0 && job.cluster().nworker_groups() == 1) {
      NoEffect(job, {"warmup_steps"},
               "with one worker group; for a rising learning rate, write "
               "learning_rate.warmup_steps");
    }
    const auto is_gpu = [](int gpu) { return gpu >= 0; };
    if (std::none_of(job.gpu().begin(), job.gpu().end(), is_gpu)) {
      if (job.precision() == kTF32) NoEffect(job, {"precision"}, "on the CPU");
      NoEffect(job.cluster(), {"gpu_copy"}, "on the CPU");
    }
    if (job.cluster().nworker_groups() == 1)
      NoEffect(job.cluster(),
               {"max_staleness", "compensate_staleness", "local_steps",
                "max_worker_groups"},
               "with one worker group");
    if (!job.cluster().has_local_steps())
      NoEffect(job.cluster(), {"outer_lr", "outer_momentum"},
               "without local_steps");
    if (job.cluster().has_local_steps())
      NoEffect(job.cluster(), {"sync_freq"}, "with local_steps");
    if (!job.cluster().elastic())
      NoEffect(job.cluster(), {"max_worker_groups"}, "unless elastic is true");
    if (job.cluster().workspace().starts_with('~')) {
      Warn(job.cluster(), "workspace",
           "starts with ~, but ~ is not expanded; write the full path");
    }
    const AlgProto& algorithm = job.train_one_batch();
    if (algorithm.alg() != kCD && !algorithm.has_user_alg())
      NoEffect(algorithm, {"cd_conf"}, "unless alg is kCD");
    if (algorithm.cd_conf().cd_k() < 1)
      Warn(algorithm.cd_conf(), "cd_k", "is below 1, and so counts as 1");
  }

  void Inspect(const NetProto& net) {
    const auto may_have_state = [](const LayerProto& layer) {
      return layer.has_user_type() || TypeOf(layer).recurrent();
    };
    if (net.carry_state() &&
        std::none_of(net.layer().begin(), net.layer().end(), may_have_state)) {
      NoEffect(net, {"carry_state"}, "without a kGRU or kLSTM layer");
    }
  }

  void Inspect(const UpdaterProto& updater) {
    if (updater.has_user_type()) return;
    const bool plain = updater.type() == kSGD || updater.type() == kNesterov;
    NoEffect(updater, {plain ? "delta" : "momentum"},
             "with type " + UpdaterType_Name(updater.type()));
    if (updater.type() == kRMSProp && !updater.has_rmsprop_conf()) {
      Warn(updater, "type",
           "is kRMSProp with no rmsprop_conf, so rho is 0; the usual choice is "
           "rmsprop_conf { rho: 0.9 }");
    }
  }

  void Inspect(const LRGenProto& rate) {
    if (rate.has_user_type()) return;
    if (rate.type() == kFixedStep) {
      NoEffect(rate, {"base_lr"}, "with type kFixedStep");
    } else if (rate.type() == kFixed && rate.base_lr() == 0) {
      Warn(rate, "base_lr", "is 0, so nothing will be learnt");
    }
  }

  void Inspect(const LayerProto& layer) {
    InspectPhases(layer, "include", layer.include());
    InspectPhases(layer, "exclude", layer.exclude());
    InspectWindow(layer.convolution_conf());
    InspectWindow(layer.pooling_conf());
    if (layer.pooling_conf().pool() == PoolingProto::MAX)
      NoEffect(layer.pooling_conf(), {"count_include_pad"}, "with pool: MAX");
    if (layer.upsample_conf().method() == UpsampleProto::kNearest)
      NoEffect(layer.upsample_conf(), {"align_corners"},
               "with method: kNearest");
    if (layer.type() == kImagePreprocess) {
      NoEffect(layer.rgbimage_conf(), {"meanfile"},
               "with type kImagePreprocess; write store_conf.mean_file in the "
               "input layer");
    }
    if (layer.type() == kInnerProduct && layer.param_size() == 2 &&
        !layer.innerproduct_conf().bias_term()) {
      Warn(layer.innerproduct_conf(), "bias_term",
           "is false, so the second param has no effect");
    }
    if (!layer.has_user_type()) InspectSharedBlock(layer);
    if (layer.unroll_conn_type_size() > layer.srclayers_size())
      Warn(layer, "unroll_conn_type", kBeyondSources);
    if (layer.shift_size() > layer.srclayers_size())
      Warn(layer, "shift", kBeyondSources);
    const StoreProto& store = layer.store_conf();
    if (store.has_mean_file())
      NoEffect(store, {"mean_value"}, "beside mean_file");
    if (store.has_std_file()) NoEffect(store, {"std_value"}, "beside std_file");
    for (const ParamProto& param : layer.param()) {
      if (!param.share_from().empty())
        NoEffect(param, {"init", "lr_scale", "wd_scale"}, "beside share_from");
      Inspect(param.init());
    }
  }

  // Warns for the layer types that read only some fields of their block.
  void InspectSharedBlock(const LayerProto& layer) {
    const std::string reason = "with type " + LayerType_Name(layer.type());
    if (layer.type() == kCSVOutput || layer.type() == kRecordOutput) {
      for (const Field* field : SetFields(layer.store_conf())) {
        if (field->name() != "backend" && field->name() != "path")
          NoEffect(layer.store_conf(), {field->name()}, reason);
      }
    }
    if (layer.type() == kRBMVis && layer.rbm_conf().gaussian()) {
      NoEffect(layer.rbm_conf(), {"gaussian"},
               reason + "; only hidden units can be Gaussian");
    }
    if (const Field* block = BlockFieldOf(layer)) {
      const ProtoMessage& options = ChildOf(layer, block, 0);
      for (const Field* field : SetFields(options)) {
        if (IsForOtherTypes(field, layer.type()))
          NoEffect(options, {field->name()}, reason);
      }
    }
    if (layer.store_conf().validation_share() == 0) {
      NoEffect(layer.store_conf(),
               {"validation_group_column", "validation_time_column"},
               "without validation_share");
    }
  }

  void InspectPhases(const LayerProto& layer, const std::string& name,
                     const google::protobuf::RepeatedField<int>& phases) {
    for (const int phase : phases) {
      if (phase == kTrain || phase == kVal || phase == kTest) continue;
      Warn(layer, name,
           fmt::format("names {}, but nets are built only for kTrain, kVal and "
                       "kTest",
                       Phase_Name(phase)));
    }
  }

  void InspectWindow(const auto& conf) {
    if (conf.has_kernel())
      NoEffect(conf, {"kernel_x", "kernel_y"}, "beside kernel");
    if (conf.has_pad()) NoEffect(conf, {"pad_x", "pad_y"}, "beside pad");
    if (conf.has_stride())
      NoEffect(conf, {"stride_x", "stride_y"}, "beside stride");
  }

  void Inspect(const ParamGenProto& init) {
    if (!init.has_type() || init.has_user_type()) return;
    const std::string reason = "with type " + InitMethod_Name(init.type());
    const bool normal =
        init.type() == kGaussian || init.type() == kGaussianSqrtFanIn;
    if (!normal) NoEffect(init, {"mean", "std"}, reason);
    if (normal || init.type() == kConstant)
      NoEffect(init, {"low", "high"}, reason);
  }

  const Job& job_;
  std::set<const Field*> warned_;
  std::vector<std::string> warnings_;
};

}  // namespace

std::vector<std::string> CollectWarnings(const Job& job) {
  return Collector(job).Run();
}

}  // namespace singa
