// The built-in kinds of layer. Each maker throws InputError.

#ifndef SINGA_LAYERS_KINDS_H_
#define SINGA_LAYERS_KINDS_H_

#include <memory>

#include "layers/layer.h"
#include "layers/setup.h"

namespace singa {

// Makes the layer that the type in `setup` names. Input layers and kLabel are
// not made here.
std::unique_ptr<Layer> MakeLayer(const LayerSetup& setup);

// Whether the output of `layer` is one softmax over all classes.
bool GivesProbabilities(const LayerProto& layer);
// Whether `layer` is a kRNNDummy that gives another layer's last output. It
// then needs a MakeFeedback on that output, after all other layers.
bool IsFedBack(const LayerProto& layer, Phase phase);

std::unique_ptr<Layer> MakeAbsoluteLoss(const LayerSetup& setup);
std::unique_ptr<Layer> MakeAccuracy(const LayerSetup& setup);
std::unique_ptr<Layer> MakeActivation(const LayerSetup& setup);
std::unique_ptr<Layer> MakeAdd(const LayerSetup& setup);
std::unique_ptr<Layer> MakeArgSort(const LayerSetup& setup);
std::unique_ptr<Layer> MakeBatchNorm(const LayerSetup& setup);
std::unique_ptr<Layer> MakeConcatenate(const LayerSetup& setup);
std::unique_ptr<Layer> MakeConvolution(const LayerSetup& setup);
std::unique_ptr<Layer> MakeDropout(const LayerSetup& setup);
std::unique_ptr<Layer> MakeDummy(const LayerSetup& setup);
std::unique_ptr<Layer> MakeEmbedding(const LayerSetup& setup);
std::unique_ptr<Layer> MakeEuclideanLoss(const LayerSetup& setup);
std::unique_ptr<Layer> MakeFeedback(const LayerSetup& setup);
std::unique_ptr<Layer> MakeGru(const LayerSetup& setup);
std::unique_ptr<Layer> MakeHuberLoss(const LayerSetup& setup);
std::unique_ptr<Layer> MakeImagePreprocess(const LayerSetup& setup);
std::unique_ptr<Layer> MakeInnerProduct(const LayerSetup& setup);
std::unique_ptr<Layer> MakeLrn(const LayerSetup& setup);
std::unique_ptr<Layer> MakeLstm(const LayerSetup& setup);
std::unique_ptr<Layer> MakeMnist(const LayerSetup& setup);
std::unique_ptr<Layer> MakeOneHot(const LayerSetup& setup);
std::unique_ptr<Layer> MakeOutput(const LayerSetup& setup);
std::unique_ptr<Layer> MakePooling(const LayerSetup& setup);
std::unique_ptr<Layer> MakeRbmHidden(const LayerSetup& setup);
std::unique_ptr<Layer> MakeRbmVisible(const LayerSetup& setup);
std::unique_ptr<Layer> MakeRgbImage(const LayerSetup& setup);
std::unique_ptr<Layer> MakeRnnDummy(const LayerSetup& setup);
std::unique_ptr<Layer> MakeSigmoidLoss(const LayerSetup& setup);
std::unique_ptr<Layer> MakeSigmoidProbabilities(const LayerSetup& setup);
std::unique_ptr<Layer> MakeSlice(const LayerSetup& setup);
std::unique_ptr<Layer> MakeSoftmax(const LayerSetup& setup);
std::unique_ptr<Layer> MakeSoftmaxLoss(const LayerSetup& setup);
std::unique_ptr<Layer> MakeSplit(const LayerSetup& setup);
std::unique_ptr<Layer> MakeUserLayer(const LayerSetup& setup);

}  // namespace singa

#endif  // SINGA_LAYERS_KINDS_H_
