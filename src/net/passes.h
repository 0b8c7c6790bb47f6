// The passes that turn a job into a plan, in the order that MakePlan runs them.

#ifndef SINGA_NET_PASSES_H_
#define SINGA_NET_PASSES_H_

#include <memory>
#include <vector>

#include "layers/layer.h"
#include "net/plan.h"

namespace singa {

// One output of a node.
struct Edge {
  int node = 0;
  int output = 0;
};

struct Node {
  [[nodiscard]] const LayerTraits& traits() const {
    return layer ? layer->traits() : input_traits;
  }

  const LayerProto* conf = nullptr;
  // The layer whose `param` entries count: a same-named training layer's, if
  // any.
  const LayerProto* params_conf = nullptr;
  std::unique_ptr<Layer> layer;  // Null for an input.
  LayerTraits input_traits;
  std::vector<Edge> sources;
  BatchPart part;  // Of its inputs, or for an input layer of its output.
  int label_node = -1;
  std::vector<int> params;  // Places in the ParamTable.
};

using Graph = std::vector<Node>;  // In net order.

// shapes.cc: makes each layer from its options and its sources' shapes.
Graph InferShapes(const Job& job, const PlanRequest& request);

// bind_params.cc: names, ties and checks parameters, filling Node::params.
void BindParams(const Job& job, Phase phase, Graph& graph, ParamTable& table);

// lower.cc: forward and backward as instructions, with changes of layout.
Plan Lower(Graph& graph, const PlanRequest& request, const ParamTable& table);

// lookups.cc: turns products with one-hot rows into lookups.
void UseLookups(Program& program);

// local_update.cc: turns each GradientReady into an Update.
void UpdateLocally(const UpdateRule& rule, const ParamTable& table,
                   Program& program);

// fusion.cc: moves sums, activations, slopes and updates into the operation
// that computes their input, where nothing else reads that.
void Fuse(Program& program);

// memory.cc: gives tensors places in the arena, shared where lifetimes allow.
void PlanMemory(Program& program);

}  // namespace singa

#endif  // SINGA_NET_PASSES_H_
