#include "layers/kinds.h"

#include <array>
#include <stdexcept>
#include <string>

#include "proto/job.pb.h"

namespace singa {
namespace {

struct LayerKind {
  LayerType type;
  std::unique_ptr<Layer> (*make)(const LayerSetup&);
};

constexpr std::array kLayerKinds{
    LayerKind{kImagePreprocess, MakeImagePreprocess},
    LayerKind{kMnist, MakeMnist},
    LayerKind{kRGBImage, MakeRgbImage},
    LayerKind{kInnerProduct, MakeInnerProduct},
    LayerKind{kConvolution, MakeConvolution},
    LayerKind{kPooling, MakePooling},
    LayerKind{kLRN, MakeLrn},
    LayerKind{kBatchNorm, MakeBatchNorm},
    LayerKind{kOneHot, MakeOneHot},
    LayerKind{kEmbedding, MakeEmbedding},
    LayerKind{kGRU, MakeGru},
    LayerKind{kLSTM, MakeLstm},
    LayerKind{kRBMVis, MakeRbmVisible},
    LayerKind{kRBMHid, MakeRbmHidden},
    LayerKind{kDummy, MakeDummy},
    LayerKind{kRNNDummy, MakeRnnDummy},
    LayerKind{kReLU, MakeActivation},
    LayerKind{kSigmoid, MakeActivation},
    LayerKind{kSTanh, MakeActivation},
    LayerKind{kActivation, MakeActivation},
    LayerKind{kDropout, MakeDropout},
    LayerKind{kSoftmax, MakeSoftmax},
    LayerKind{kAdd, MakeAdd},
    LayerKind{kConcate, MakeConcatenate},
    LayerKind{kSlice, MakeSlice},
    LayerKind{kSplit, MakeSplit},
    LayerKind{kSoftmaxLoss, MakeSoftmaxLoss},
    LayerKind{kEuclideanLoss, MakeEuclideanLoss},
    LayerKind{kSigmoidLoss, MakeSigmoidLoss},
    LayerKind{kAbsoluteLoss, MakeAbsoluteLoss},
    LayerKind{kHuberLoss, MakeHuberLoss},
    LayerKind{kArgSort, MakeArgSort},
    LayerKind{kAccuracy, MakeAccuracy},
    LayerKind{kCSVOutput, MakeOutput},
    LayerKind{kRecordOutput, MakeOutput},
    LayerKind{kCharRNNOutput, MakeOutput},
};

}  // namespace

std::unique_ptr<Layer> MakeLayer(const LayerSetup& setup) {
  if (setup.conf.has_user_type()) return MakeUserLayer(setup);
  for (const LayerKind& kind : kLayerKinds) {
    if (kind.type == setup.conf.type()) return kind.make(setup);
  }
  throw std::logic_error(setup.job.TypeName(setup.conf) +
                         " is not made as a layer");
}

bool GivesProbabilities(const LayerProto& layer) {
  return !layer.has_user_type() &&
         (layer.type() == kSoftmaxLoss ||
          (layer.type() == kSoftmax &&
           layer.softmax_conf().num_softmax_per_instance() == 1));
}

}  // namespace singa
