// One worker's part of a layer.

#ifndef SINGA_NET_LAYER_PART_H_
#define SINGA_NET_LAYER_PART_H_

#include <memory>

#include "net/passes.h"

namespace singa {

// Wraps a layer that is made with smaller shapes and sees nothing else of the
// split. The wrapper adds the layer's shards of parameters that are stored
// whole, and the sharing of running statistics. A worker that has no part emits
// only its zero terms of what the group adds up.
std::unique_ptr<Work> MakeLayerPart(const Node& node, const LayerSplit& split,
                                    const PlanRequest& request,
                                    const ParamTable& table);

}  // namespace singa

#endif  // SINGA_NET_LAYER_PART_H_
