// The passes that turn a job into a plan, in the order that MakePlan runs them.

#ifndef SINGA_NET_PASSES_H_
#define SINGA_NET_PASSES_H_

#include <vector>

#include "layers/setup.h"
#include "net/plan.h"
#include "net/task.h"

namespace singa {

// A whole layer.
struct Node {
  [[nodiscard]] const LayerTraits& traits() const { return summary.traits; }

  LayerSetup setup;
  // The layer whose `param` entries count: a same-named training layer's, if
  // any.
  const LayerProto* params_conf = nullptr;
  std::function<std::unique_ptr<Layer>(const LayerSetup&)> make;
  LayerSummary summary{};
};
using Graph = std::vector<Node>;  // In net order.
using LayerList = std::vector<const LayerProto*>;

// shapes.cc: makes each layer from its options and its sources' shapes, and
// inserts what embeds an input's codes, and what wires the time steps of a
// source to a layer's own.
Graph InferShapes(const Job& job, const PlanRequest& request);

// bind_params.cc: names, ties and checks parameters, filling
// LayerSummary::params.
void BindParams(const Job& job, Phase phase, Graph& graph, ParamTable& table);

// partition.cc: makes one worker's part of each layer, and inserts a reshard
// wherever a value is read in another sharding than it is made.
WorkerNet Partition(const Graph& graph, const PlanRequest& request,
                    const ParamTable& table);

// lower.cc: forward and backward as instructions, with changes of layout.
Plan Lower(WorkerNet net, const PlanRequest& request, const ParamTable& table);

// lookups.cc: turns matmuls with one-hot rows into lookups.
void UseLookups(Program& program);

// predictions.cc: fills Plan::predictions.
void KeepPredictions(const Job& job, Plan& plan);

// defer_updates.cc: puts a HostTurn before the passes and another after them,
// with all marks outside, and keeps the gradients.
void DeferUpdates(Plan& plan);

// local_update.cc: turns each GradientReady whose gradient is not left in the
// store into an Update.
void UpdateLocally(const Job& job, const UpdateRule& rule,
                   const ParamTable& table, Program& program);

// fusion.cc: moves sums, activations, derivatives and updates into the
// operation that computes their input, where nothing else reads that.
void Fuse(Program& program);

// send_early.cc: sends values as soon as they are made, so that they travel
// while other work is done.
void SendEarly(Program& program);

// fusion_groups.cc: joins neighbouring operations on large images into fusion
// groups.
void MakeFusionGroups(Program& program);

// memory.cc: gives tensors places in the arena, shared where lifetimes allow.
void PlanMemory(Program& program);

}  // namespace singa

#endif  // SINGA_NET_PASSES_H_
