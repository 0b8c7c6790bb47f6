// Checks for layers of every kind, and for a net as a whole. Each throws
// InputError.

#ifndef SINGA_NET_GRAPH_CHECKS_H_
#define SINGA_NET_GRAPH_CHECKS_H_

#include <string_view>

#include "net/passes.h"

namespace singa {

// `what` is the layer's tensor of that shape, such as "output".
void RequireTensorSize(const LayerSetup& setup, std::string_view what,
                       const Shape& shape);

// Checks that the layer's tensors are not too large, and that it takes
// parameters if the job configures any.
void RequireFittingTraits(const LayerSetup& setup, const LayerTraits& traits);

// Whether the layer's outputs have the rows of its first input. If not, they
// must still have whole samples, and the batches must be full.
bool KeepsSamples(const LayerSetup& setup, const LayerTraits& traits,
                  const PlanRequest& request);

// Checks that each sample's output depends on that sample's values alone.
void RequireSamplesAlone(const Graph& graph);

// Checks that the net has something to train on, or to report.
void RequireEnd(const Job& job, const PlanRequest& request, const Graph& graph);

}  // namespace singa

#endif  // SINGA_NET_GRAPH_CHECKS_H_
