// A net as plain data, made before any memory or thread.

#ifndef SINGA_NET_PLAN_H_
#define SINGA_NET_PLAN_H_

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/batch_part.h"
#include "base/shape.h"
#include "config/job.h"
#include "net/layer_summary.h"
#include "net/param_table.h"
#include "net/program.h"
#include "net/split.h"
#include "tensor/update_rule.h"

namespace singa {

// What an input layer's data looks like.
struct InputSignature {
  Shape shape;  // (the group's batch size, sample shape...).
  bool has_labels = false;
};

struct PlanRequest {
  Phase phase = kTrain;
  std::map<std::string, InputSignature> inputs;  // By input layer name.
  // For kTrain. With a rule the net updates its own parameters; without, it
  // leaves their gradients in the ParamStore.
  std::optional<UpdateRule> local_update;
  // Whether that rule is only for the parameters that are in pieces.
  bool updates_only_pieces = false;
  // The net is the part that `worker` of `workers` has of layers which are
  // split as `splits` says. Without splits it is the whole.
  int worker = 0;
  int workers = 1;
  NetSplit splits;
  // Whether a batch may be short (StepState::samples).
  bool short_batches = false;
  // Keeps every layer's output and gradient for Net::Read, at the cost
  // of fusion and memory.
  bool keep_values = false;
};

// A layer that reads the labels of an input, which must be below `classes`.
struct LabelUse {
  std::string layer;
  int64_t classes = 0;
};

struct InputPort {
  const LayerProto* conf = nullptr;
  BatchPart part;  // It may have no rows.
  Tensor values, labels;
  std::vector<LabelUse> label_uses;
};

// A mean over samples that a layer reports.
struct MetricPlan {
  std::string layer;
  std::string name;  // "loss" or "accuracy".
  BatchPart part;    // The rows for which this worker adds a term.
  Tensor total;
};

struct Plan {
  std::vector<LayerSummary> layers;  // In net order, as are the next two.
  std::vector<InputPort> inputs;
  std::vector<MetricPlan> metrics;
  std::map<int, Tensor> gradients;  // Those left in the store, by parameter.
  // Whether the workers of the group can run their nets only together.
  bool exchanges_values = false;
  Program program;
};

// A sentence about the layer with the largest tensor, for when memory is short.
std::string DescribeLargestLayer(const Plan& plan);

// Whether `include` and `exclude` put `layer` in the net of `phase`.
bool InPhase(const LayerProto& layer, Phase phase);

// The layers of `phase` in net order. Throws InputError for an unknown source,
// a repeated name or a cycle.
std::vector<const LayerProto*> LayersOfPhase(const Job& job, Phase phase);

// Runs every pass. Adds the net's parameters to `params`, so plan the training
// net first if there is one. Throws InputError. The plan points into `job`.
Plan MakePlan(const Job& job, const PlanRequest& request, ParamTable& params);

}  // namespace singa

#endif  // SINGA_NET_PLAN_H_
