#include "config/ranges.h"

#include <fmt/format.h>

#include <cmath>
#include <map>
#include <string>
#include <string_view>

#include "config/fields.h"
#include "config/topology.h"
#include "proto/job.pb.h"

namespace singa {
namespace {

struct Range {
  bool (*holds)(double value);
  std::string words;  // Completes "must be".
};

template <int kLow>
Range AtLeast(std::string_view note = "") {
  return {[](double value) { return value >= kLow; },
          fmt::format("at least {}{}", kLow, note)};
}

template <int kLow, int kHigh>
Range Between(std::string_view note = "") {
  return {[](double value) { return value >= kLow && value <= kHigh; },
          fmt::format("from {} to {}{}", kLow, kHigh, note)};
}

constexpr int kMaxThreads = 1024;
constexpr int kMaxUnroll = 100'000;
// Sums of a few kernels, pads and strides stay far from overflow.
constexpr int kMaxWindow = 1'000'000;

// A number that is not listed may have any finite value.
std::map<const Field*, Range> MakeRanges() {
  const Range count = AtLeast<1>();
  const Range non_negative = AtLeast<0>();
  const Range positive{[](double value) { return value > 0; }, "above 0"};
  const Range divisor{[](double value) { return std::abs(value) >= 1e-30; },
                      "at least 1e-30 away from 0, since it is a divisor"};
  const Range speed{[](double value) { return value >= 1e-6; },
                    "at least 1e-6"};
  const Range fraction{[](double value) { return value >= 0 && value < 1; },
                       "at least 0 and below 1"};
  const Range odd{[](double value) { return std::fmod(value, 2) == 1; },
                  "odd and at least 1"};
  const Range partition =
      Between<-1, 1>(" (-1 is whole, 0 by batch, 1 by feature)");

  std::map<const Field*, Range> ranges;
  const auto add = [&ranges](std::string_view message, const Range& range,
                             std::initializer_list<std::string_view> fields) {
    for (const std::string_view field : fields)
      ranges.emplace(SchemaField(fmt::format("{}.{}", message, field)), range);
  };

  add("JobProto", non_negative,
      {"train_steps", "step", "warmup_steps", "disp_after", "test_after",
       "validate_after", "checkpoint_after"});
  add("JobProto", AtLeast<0>(" (0 is never)"),
      {"disp_freq", "test_freq", "validate_freq", "checkpoint_freq",
       "checkpoint_interval_s"});
  add("JobProto", non_negative, {"epochs"});
  add("JobProto", count, {"keep_checkpoints"});
  add("EarlyStoppingProto", count, {"patience"});
  add("EarlyStoppingProto", non_negative, {"min_delta"});
  add("JobProto", AtLeast<-1>(" (-1 is the whole set)"),
      {"test_steps", "validate_steps"});
  add("JobProto", Between<1, kMaxThreads>(),
      {"threads", "num_openblas_threads"});
  add("JobProto", AtLeast<-1>(" (-1 is the CPU)"), {"gpu"});

  add("ClusterProto", Between<1, kMaxWorkers>(),
      {"nworker_groups", "nworkers_per_group", "nservers_per_group"});
  add("ClusterProto", Between<0, kMaxWorkers>(), {"nserver_groups"});
  add("ClusterProto", Between<1, kMaxThreads>(),
      {"nworkers_per_procs", "nservers_per_procs"});
  add("ClusterProto", count, {"sync_freq"});
  add("ClusterProto", Between<0, 65535>(), {"start_port"});
  add("ClusterProto", positive, {"timeout_s"});
  add("ClusterProto", speed, {"link_gbps", "worker_gflops"});
  add("ClusterProto", non_negative, {"max_restarts", "max_staleness"});

  add("StoreProto", Between<0, 1000>(), {"left_context", "right_context"});
  add("StoreProto", fraction, {"validation_share"});
  add("StoreProto", Between<0, 256>(), {"number_bins"});
  add("ColumnProto", Between<0, 4096>(), {"embedding"});

  add("UpdaterProto", fraction, {"momentum"});
  add("UpdaterProto", non_negative, {"weight_decay"});
  add("UpdaterProto", positive, {"delta"});
  add("RMSPropProto", fraction, {"rho"});
  add("AdaDeltaProto", fraction, {"rho"});
  add("AdamProto", fraction, {"beta1", "beta2"});
  add("AdamMaxProto", fraction, {"beta1", "beta2"});
  add("LRGenProto", non_negative, {"base_lr", "warmup_steps"});
  add("FixedStepProto", non_negative, {"step", "step_lr"});
  for (const char* schedule :
       {"StepProto", "LinearProto", "ExponentialProto", "CosineProto"})
    add(schedule, count, {"change_freq"});
  add("StepProto", positive, {"gamma"});
  add("LinearProto", non_negative, {"final_lr"});
  add("CosineProto", non_negative, {"final_lr"});
  add("InverseProto", non_negative, {"gamma", "pow"});
  add("InverseTProto", positive, {"final_lr"});
  add("ParamProto", non_negative, {"lr_scale", "wd_scale"});
  add("ParamGenProto", non_negative, {"std"});

  for (const char* message : {"NetProto", "LayerProto"}) {
    add(message, partition, {"partition_dim"});
    add(message, Between<1, kMaxUnroll>(), {"unroll_len"});
  }
  add("LayerProto", Between<0, kMaxUnroll>(), {"shift"});

  add("StoreProto", count, {"batchsize", "shape"});
  add("StoreProto", non_negative, {"random_skip"});
  add("StoreProto", divisor, {"std_value"});
  add("DataProto", count, {"batchsize"});
  add("DataProto", non_negative, {"random_skip"});
  add("MnistProto", divisor, {"norm_a"});
  add("RGBImageProto", Between<0, kMaxWindow>(), {"cropsize", "pad"});
  add("CharRNNProto", count, {"batchsize"});
  add("CharRNNProto", Between<1, kMaxUnroll>(), {"unroll_len"});
  add("OnehotProto", count, {"vocab_size"});

  for (const char* message : {"ConvolutionProto", "PoolingProto"}) {
    add(message, Between<1, kMaxWindow>(),
        {"kernel", "kernel_x", "kernel_y", "stride", "stride_x", "stride_y"});
    add(message, Between<0, kMaxWindow>(), {"pad", "pad_x", "pad_y"});
  }
  add("ConvolutionProto", count, {"num_filters"});
  add("ConvolutionProto", non_negative, {"workspace_byte_limit"});
  add("InnerProductProto",
      {[](double value) { return value >= 1 || value == -1; },
       "at least 1, or -1 for the data's number of classes or targets"},
      {"num_output"});
  add("LRNProto", odd, {"local_size"});
  add("LRNProto", non_negative, {"alpha", "beta"});
  add("LRNProto", positive, {"knorm"});
  add("DropoutProto", fraction, {"dropout_ratio"});
  add("ReLUProto", non_negative, {"negative_slope"});
  add("SoftmaxProto", count, {"num_softmax_per_instance"});
  add("RBMProto", count, {"hdim"});
  add("GRUProto", count, {"dim_hidden"});
  add("LSTMProto", count, {"dim_hidden"});
  add("EmbeddingProto", count, {"vocab_size", "feature_dim"});
  add("DummyProto", count, {"shape"});

  add("SoftmaxLossProto", count, {"topk"});
  add("SoftmaxLossProto", positive, {"scale"});
  add("SoftmaxLossProto", fraction, {"label_smoothing"});
  add("SoftmaxLossProto", non_negative, {"class_weight"});
  add("SigmoidLossProto", positive, {"positive_weight"});
  add("HuberLossProto", positive, {"delta"});
  add("ArgSortProto", count, {"topk"});
  add("ConcateProto", non_negative, {"concate_dim"});
  add("ConcateProto", count, {"num_concates"});
  add("SliceProto", non_negative, {"slice_dim"});
  add("SliceProto", count, {"num_slices"});
  add("SplitProto", count, {"num_splits"});
  add("RNNDummyProto", count, {"shape"});
  return ranges;
}

// A double holds each value of these four types exactly.
double NumberOf(const ProtoMessage& message, const Field* field, int index) {
  const auto* read = message.GetReflection();
  const bool list = field->is_repeated();
  switch (field->cpp_type()) {
    case Field::CPPTYPE_DOUBLE:
      return list ? read->GetRepeatedDouble(message, field, index)
                  : read->GetDouble(message, field);
    case Field::CPPTYPE_FLOAT:
      return list ? read->GetRepeatedFloat(message, field, index)
                  : read->GetFloat(message, field);
    case Field::CPPTYPE_UINT32:
      return list ? read->GetRepeatedUInt32(message, field, index)
                  : read->GetUInt32(message, field);
    default:
      return list ? read->GetRepeatedInt32(message, field, index)
                  : read->GetInt32(message, field);
  }
}

// 0.1f is "0.1", where the double that holds it is "0.10000000149011612".
std::string NumberText(const Field* field, double value) {
  return IsReal(field) ? fmt::to_string(static_cast<float>(value))
                       : fmt::to_string(static_cast<int64_t>(value));
}

}  // namespace

void CheckRanges(const Job& job) {
  const std::map<const Field*, Range> ranges = MakeRanges();
  ForEachMessage(
      job.proto(), [&](const ProtoMessage& message, const std::string& label) {
        for (const Field* field : SetFields(message)) {
          const auto range = ranges.find(field);
          if (range == ranges.end()) continue;
          for (int i = 0; i < CountOf(message, field); ++i) {
            const double value = NumberOf(message, field, i);
            if (range->second.holds(value)) continue;
            throw job.Error(
                message, WrittenName(field),
                fmt::format("{} is {}{}, but must be {}.", WrittenName(field),
                            NumberText(field, value),
                            label.empty() ? "" : " in " + label,
                            range->second.words),
                i);
          }
        }
      });
}

}  // namespace singa
