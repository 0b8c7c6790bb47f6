// What a layer says about an array that it keeps between steps.

#ifndef SINGA_LAYERS_PARAM_SPEC_H_
#define SINGA_LAYERS_PARAM_SPEC_H_

#include <cstdint>
#include <string>

#include "base/shape.h"

namespace singa {

enum class ParamRole {
  kWeight,
  kBias,   // Starts at 0 by default.
  kScale,  // Starts at 1 by default.
  // Running statistics start at 0 and 1 whatever `init` says, and no updater
  // touches them.
  kRunningMean,
  kRunningVariance,
  // What a recurrent layer carries from one training batch to the next:
  // (samples, units). Only a resumed run takes it from a checkpoint.
  kCarriedState,
};

constexpr bool IsTrained(ParamRole role) {
  return role == ParamRole::kWeight || role == ParamRole::kBias ||
         role == ParamRole::kScale;
}

struct ParamSpec {
  ParamRole role = ParamRole::kWeight;
  Shape shape;         // The shape in checkpoints.
  int64_t fan_in = 1;  // A weight's inputs per output.
  // The axis that corresponds to the layer's output features.
  int feature_axis = 0;
  // What follows the layer's name in the default name. If empty, the
  // parameter's position picks the suffix.
  std::string suffix{};
  // If not -1, the layer borrows the parameter at this index of its first
  // source.
  int of_source = -1;
};

}  // namespace singa

#endif  // SINGA_LAYERS_PARAM_SPEC_H_
