#include "config/option_blocks.h"

#include "proto/job.pb.h"

namespace singa {
namespace {

struct Block {
  std::string_view name = {};
  std::string_view example = {};
};

Block BlockOf(LayerType type) {
  switch (type) {
    case kRecordInput:
      return {"store_conf",
              R"(backend: "kvfile" path: "FILE" batchsize: 64 shape: 784)"};
    case kCSVInput:
      return {"store_conf",
              R"(backend: "textfile" path: "FILE" batchsize: 64 shape: 784)"};
    case kRecordOutput:
    case kCSVOutput:
      return {"store_conf", R"(path: "FILE")"};
    case kLMDBData:
      return {"lmdbdata_conf", R"(path: "FOLDER" batchsize: 64)"};
    case kShardData:
      return {"sharddata_conf", R"(path: "FILE" batchsize: 64)"};
    case kMnist:
      return {"mnist_conf"};
    case kImagePreprocess:
    case kRGBImage:
      return {"rgbimage_conf"};
    case kCharRNN:
      return {"char_rnn_conf", R"(path: "FILE" batchsize: 50 unroll_len: 50)"};
    case kCharRNNOutput:
      return {"char_rnn_conf"};
    case kOneHot:
      return {"onehot_conf"};
    case kActivation:
      return {"activation_conf"};
    case kConvolution:
      return {"convolution_conf", "num_filters: 32 kernel: 3"};
    case kDropout:
      return {"dropout_conf"};
    case kDummy:
      return {"dummy_conf"};
    case kInnerProduct:
      return {"innerproduct_conf", "num_output: 10"};
    case kLRN:
      return {"lrn_conf"};
    case kPooling:
      return {"pooling_conf"};
    case kRBMVis:
    case kRBMHid:
      return {"rbm_conf", "hdim: 100"};
    case kReLU:
      return {"relu_conf"};
    case kSoftmax:
      return {"softmax_conf"};
    case kGRU:
      return {"gru_conf", "dim_hidden: 100"};
    case kLSTM:
      return {"lstm_conf", "dim_hidden: 100"};
    case kEmbedding:
      return {"embedding_conf", "vocab_size: 100 feature_dim: 10"};
    case kBatchNorm:
      return {"bm_conf"};
    case kSoftmaxLoss:
      return {"softmaxloss_conf"};
    case kSigmoidLoss:
      return {"sigmoidloss_conf"};
    case kHuberLoss:
      return {"huberloss_conf"};
    case kArgSort:
    case kAccuracy:
      return {"argsort_conf"};
    case kConcate:
      return {"concate_conf"};
    case kSlice:
      return {"slice_conf"};
    case kSplit:
      return {"split_conf"};
    case kRNNDummy:
      return {"rnn_dummy_conf"};
    default:
      return {};
  }
}

Block BlockOf(UpdaterType type) {
  switch (type) {
    case kRMSProp:
      return {"rmsprop_conf"};
    case kAdaDelta:
      return {"adadelta_conf"};
    case kAdam:
    case kAdamW:
      return {"adam_conf"};
    case kAdamMax:
      return {"adammax_conf"};
    default:
      return {};
  }
}

Block BlockOf(ChangeMethod type) {
  switch (type) {
    case kInverseT:
      return {"inverset_conf", "final_lr: 1000"};
    case kInverse:
      return {"inverse_conf", "gamma: 0.0001 pow: 0.75"};
    case kExponential:
      return {"exponential_conf", "change_freq: 1000"};
    case kLinear:
      return {"linear_conf"};
    case kStep:
      return {"step_conf", "gamma: 0.1 change_freq: 1000"};
    case kFixedStep:
      return {"fixedstep_conf", "step: [0, 1000] step_lr: [0.1, 0.01]"};
    case kCosine:
      return {"cosine_conf"};
    default:
      return {};
  }
}

template <typename Proto>
std::optional<OptionBlock> OptionBlockAs(const ProtoMessage& message) {
  const auto* typed = dynamic_cast<const Proto*>(&message);
  if (typed == nullptr || !typed->has_type() || typed->has_user_type())
    return std::nullopt;
  using Type = decltype(typed->type());
  const Block block = BlockOf(typed->type());
  return OptionBlock{google::protobuf::GetEnumDescriptor<Type>()
                         ->FindValueByNumber(typed->type())
                         ->name(),
                     block.name, block.example};
}

}  // namespace

std::optional<OptionBlock> OptionBlockOf(const Job& job,
                                         const ProtoMessage& message) {
  if (auto block = OptionBlockAs<LayerProto>(message)) {
    block->type_name = job.TypeName(static_cast<const LayerProto&>(message));
    return block;
  }
  if (auto block = OptionBlockAs<UpdaterProto>(message)) return block;
  return OptionBlockAs<LRGenProto>(message);
}

}  // namespace singa
