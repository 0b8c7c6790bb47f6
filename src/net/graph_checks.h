// What holds for layers of every kind, and for a net as a whole. Each throws
// InputError.

#ifndef SINGA_NET_GRAPH_CHECKS_H_
#define SINGA_NET_GRAPH_CHECKS_H_

#include <string_view>

#include "net/passes.h"

namespace singa {

// `what` is the layer's tensor of that shape, such as "output".
void RequireTensorSize(const LayerSetup& setup, std::string_view what,
                       const Shape& shape);

// The layer's tensors are not too large, and it has the params that are
// written.
void RequireFittingTraits(const LayerSetup& setup, const LayerTraits& traits);

// Whether its outputs have the rows of its first input. If not, they must still
// have whole samples, and the batches must be full.
bool KeepsSamples(const LayerSetup& setup, const LayerTraits& traits,
                  const PlanRequest& request);

// Each sample's values alone decide what the layers make of it.
void RequireSamplesAlone(const Graph& graph);

// The net has something to train on, or to report.
void RequireEnd(const Job& job, const PlanRequest& request, const Graph& graph);

}  // namespace singa

#endif  // SINGA_NET_GRAPH_CHECKS_H_
