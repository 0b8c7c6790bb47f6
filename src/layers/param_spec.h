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
  Shape shape;           // As in checkpoints.
  int64_t fan_in = 1;    // A weight's inputs per output.
  int feature_axis = 0;  // The axis along which it follows its layer's outputs.
  // Follows the layer's name in the default name. If empty, the position does.
  std::string suffix{};
  // If not -1, it is the parameter at this place of the layer's first source.
  int of_source = -1;
};

}  // namespace singa

#endif  // SINGA_LAYERS_PARAM_SPEC_H_
