// How the arrays of a PyTorch state_dict stand for a net's parameters.

#ifndef SINGA_MODEL_TORCH_NAMES_H_
#define SINGA_MODEL_TORCH_NAMES_H_

#include <string>

#include "base/shape.h"

namespace singa {

class LayerProto;

// What a module named like `layer` calls its parameter `param`, such as
// "fc.weight" for "fc_weight". A name that is no default one stays as it is.
std::string TorchName(const LayerProto& layer, const std::string& param);

// Whether `name` is that of the counter beside a batch norm's statistics.
bool IsTorchCounter(const std::string& name);

// A stored shape as `layer` has it: a convolution keeps each filter in one row.
Shape WithFlatFilters(const LayerProto& layer, const Shape& stored);

}  // namespace singa

#endif  // SINGA_MODEL_TORCH_NAMES_H_
