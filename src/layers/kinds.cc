#include "layers/kinds.h"

#include <fmt/core.h>

#include <array>
#include <string>

namespace singa {
namespace {

struct LayerKind {
  LayerType type;
  std::unique_ptr<Layer> (*make)(const LayerSetup&);
  bool alias = false;  // Left out of lists for people.
};

constexpr std::array kLayerKinds{
    LayerKind{kImagePreprocess, MakeImagePreprocess},
    LayerKind{kInnerProduct, MakeInnerProduct},
    LayerKind{kConvolution, MakeConvolution},
    LayerKind{kCConvolution, MakeConvolution, true},
    LayerKind{kCudnnConv, MakeConvolution, true},
    LayerKind{kPooling, MakePooling},
    LayerKind{kCPooling, MakePooling, true},
    LayerKind{kCudnnPool, MakePooling, true},
    LayerKind{kLRN, MakeLrn},
    LayerKind{kCudnnLRN, MakeLrn, true},
    LayerKind{kBatchNorm, MakeBatchNorm},
    LayerKind{kBM, MakeBatchNorm, true},
    LayerKind{kCudnnBM, MakeBatchNorm, true},
    LayerKind{kOneHot, MakeOneHot},
    LayerKind{kEmbedding, MakeEmbedding},
    LayerKind{kGRU, MakeGru},
    LayerKind{kLSTM, MakeLstm},
    LayerKind{kReLU, MakeActivation},
    LayerKind{kSigmoid, MakeActivation},
    LayerKind{kSTanh, MakeActivation},
    LayerKind{kActivation, MakeActivation},
    LayerKind{kCudnnActivation, MakeActivation, true},
    LayerKind{kDropout, MakeDropout},
    LayerKind{kSoftmax, MakeSoftmax},
    LayerKind{kCudnnSoftmax, MakeSoftmax, true},
    LayerKind{kAdd, MakeAdd},
    LayerKind{kConcate, MakeConcatenate},
    LayerKind{kSlice, MakeSlice},
    LayerKind{kSplit, MakeSplit},
    LayerKind{kSoftmaxLoss, MakeSoftmaxLoss},
    LayerKind{kCudnnSoftmaxLoss, MakeSoftmaxLoss, true},
    LayerKind{kEuclideanLoss, MakeEuclideanLoss},
    LayerKind{kArgSort, MakeArgSort},
    LayerKind{kAccuracy, MakeAccuracy},
};

}  // namespace

std::unique_ptr<Layer> MakeLayer(const LayerSetup& setup) {
  const LayerProto& conf = setup.conf;
  std::string known = "kRecordInput, kCSVInput";
  for (const LayerKind& kind : kLayerKinds) {
    if (kind.type == conf.type() && !conf.has_user_type())
      return kind.make(setup);
    if (!kind.alias) known += ", " + LayerType_Name(kind.type);
  }
  const std::string type =
      conf.has_user_type() ? fmt::format("user_type \"{}\"", conf.user_type())
                           : "type " + LayerType_Name(conf.type());
  throw setup.Error(conf.has_user_type() ? "user_type" : "type",
                    fmt::format("this version cannot run {}. Its types are {}.",
                                type, known));
}

}  // namespace singa
