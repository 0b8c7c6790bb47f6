#include "config/upgrade.h"

#include <array>

#include "proto/job.pb.h"

namespace singa {
namespace {

void LeavePaddingOutOfAverages(LayerProto& layer) {
  const PoolingProto& options = layer.pooling_conf();
  if (options.pool() == PoolingProto::AVG && !options.has_count_include_pad())
    layer.mutable_pooling_conf()->set_count_include_pad(false);
}

void ReportNoAccuracy(LayerProto& layer) {
  if (!layer.softmaxloss_conf().has_report_accuracy())
    layer.mutable_softmaxloss_conf()->set_report_accuracy(false);
}

struct TypeUpgrade {
  LayerType from, to;
  void (*set_options)(LayerProto&) = nullptr;
};

constexpr std::array kTypeUpgrades{
    TypeUpgrade{kBM, kBatchNorm},
    TypeUpgrade{kBridgeDst, kSplit},
    TypeUpgrade{kBridgeSrc, kSplit},
    TypeUpgrade{kCConvolution, kConvolution},
    TypeUpgrade{kCPooling, kPooling},
    TypeUpgrade{kCudnnActivation, kActivation},
    TypeUpgrade{kCudnnBM, kBatchNorm},
    TypeUpgrade{kCudnnConv, kConvolution},
    TypeUpgrade{kCudnnLRN, kLRN},
    TypeUpgrade{kCudnnPool, kPooling, LeavePaddingOutOfAverages},
    TypeUpgrade{kCudnnSoftmax, kSoftmax},
    TypeUpgrade{kCudnnSoftmaxLoss, kSoftmaxLoss, ReportNoAccuracy},
    TypeUpgrade{kRNNLabel, kLabel},
};

}  // namespace

WrittenTypes UpgradeLayerTypes(JobProto& job) {
  WrittenTypes written;
  for (int i = 0; i < job.neuralnet().layer_size(); ++i) {
    LayerProto& layer = *job.mutable_neuralnet()->mutable_layer(i);
    for (const TypeUpgrade& upgrade : kTypeUpgrades) {
      if (layer.has_user_type() || layer.type() != upgrade.from) continue;
      written[&layer] = upgrade.from;
      layer.set_type(upgrade.to);
      if (upgrade.set_options != nullptr) upgrade.set_options(layer);
    }
  }
  return written;
}

}  // namespace singa
