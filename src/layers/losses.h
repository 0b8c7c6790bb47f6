// The two forms of loss that the built-in types are made of.

#ifndef SINGA_LAYERS_LOSSES_H_
#define SINGA_LAYERS_LOSSES_H_

#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "layers/layer.h"
#include "layers/setup.h"

namespace singa {

// softmax_loss.cc: the cross-entropy of `classes` logits. `weights` has one for
// each class, or none. `options` must outlive the layer.
std::unique_ptr<Layer> MakeClassLoss(const LayerSetup& setup, int64_t classes,
                                     const SoftmaxLossProto& options,
                                     std::vector<float> weights);

// softmax_loss.cc: the weights under which classes with these `shares` count
// alike, and a sample counts 1 on average. A class without samples gets 1.
std::vector<float> BalancedWeights(std::span<const double> shares);
// The shares of the layer's labels. Throws at `field` if they are unknown.
std::span<const double> RequireShares(const LayerSetup& setup,
                                      std::string_view field);

// pointwise_loss.cc: the mean of `function` over all outputs. `weights` are as
// in LossOperands, or none. With kSigmoid the output is the probabilities.
std::unique_ptr<Layer> MakePointwiseLoss(const LayerSetup& setup,
                                         LossFunction function,
                                         std::vector<float> weights = {});

}  // namespace singa

#endif  // SINGA_LAYERS_LOSSES_H_
