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
};

constexpr bool IsTrained(ParamRole role) {
  return role != ParamRole::kRunningMean && role != ParamRole::kRunningVariance;
}

struct ParamSpec {
  ParamRole role = ParamRole::kWeight;
  Shape shape;           // As in checkpoints.
  int64_t fan_in = 1;    // A weight's inputs per output.
  int feature_axis = 0;  // The axis along which it follows its layer's outputs.
  // Follows the layer's name in the default name. If empty, the position does.
  std::string suffix{};
};

}  // namespace singa

#endif  // SINGA_LAYERS_PARAM_SPEC_H_
