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
#include "layers/embedded_columns.h"
#include "layers/setup.h"
#include "net/layer_summary.h"
#include "net/param_table.h"
#include "net/program.h"
#include "net/split.h"
#include "tensor/update_rule.h"

namespace singa {

// What an input layer's data looks like.
struct InputSignature {
  Shape shape;  // (the group's batch size * steps, the shape of one step...).
  bool has_labels = false;
  int64_t steps = 1;
  int64_t targets = 0;  // Real values that a sample has in place of a label.
  LabelSignature labels{};
  // The columns whose codes end each sample. Other layers see their vectors.
  std::vector<EmbeddedColumn> embedded{};
};

// The num_output that stands for LabelSignature::count.
inline constexpr int kWidthFromData = -1;

struct PlanRequest {
  Phase phase = kDefaultPhase;
  std::map<std::string, InputSignature> inputs;  // By input layer name.
  // What the data says: each meanfile by its layer's name, and the size of the
  // vocabulary, or 0.
  std::map<std::string, std::vector<float>> means;
  int64_t vocabulary = 0;
  // Whether the training layers take one time step at a time, and expose the
  // logits of their loss.
  bool generates = false;
  // The update rule of a kTrain net. With a rule the net updates its own
  // parameters; without, it leaves their gradients in the ParamStore.
  std::optional<UpdateRule> local_update;
  // Whether local_update applies only to sharded parameters.
  bool updates_only_shards = false;
  // The net is the part that `worker` of `workers` has of layers which are
  // split as `splits` says. Without splits it is the whole net.
  int worker = 0;
  int workers = 1;
  NetSplit splits;
  // Whether a batch may be short (StepState::samples).
  bool short_batches = false;
  // Keeps every layer's output and gradient for Net::Read, at the cost
  // of fusion and memory.
  bool keep_values = false;
  // Asks for Plan::predictions.
  bool keep_predictions = false;
  // Whether the net will run on a device that is a FusionGroupRunner.
  bool fusion_groups = false;
};

struct InputPort {
  const LayerProto* conf = nullptr;
  BatchPart part;  // This worker's samples; possibly none.
  Tensor values, labels;
  Tensor label_values;  // The targets, or labels as float32, if they are read.
  std::vector<ValueUse> label_uses, index_uses;
};

// What an output layer has for the host: `width` values in each row.
struct OutputPort {
  const LayerProto* conf = nullptr;
  int64_t width = 0;
  int64_t rows_per_sample = 1;
  Tensor values, labels;
};

// A tensor that holds `values` when the net is made.
struct Preset {
  Tensor tensor;
  std::vector<float> values;
  bool is_state = false;  // Whether the net changes the tensor.
};

// A mean over samples that a layer reports.
struct MetricPlan {
  std::string layer;
  MetricSpec spec;
  BatchPart part;  // The rows for which this worker adds a term.
  int64_t rows_per_sample = 1;
  Tensor total;
};

// What an evaluation scores, for each row of a metric that has a Comparison.
// The tensors last until the net runs again. A worker that has no such rows has
// none.
struct PredictionPort {
  size_t metric = 0;  // An index into Plan::metrics.
  int layer = 0;      // An index into Plan::layers.
  bool measures_auc = false;
  // Values or probabilities. Classes have them only for the AUC.
  Tensor outputs{};
  Tensor labels{};
  Tensor best{};  // The class with the best score, in float32.
};

struct Plan {
  std::vector<LayerSummary> layers;  // In net order, as are the next three.
  std::vector<InputPort> inputs;
  std::vector<OutputPort> outputs;
  std::vector<MetricPlan> metrics;
  std::vector<PredictionPort> predictions;  // At most one for each Answer.
  std::vector<Preset> presets;
  std::vector<Tensor> stored_states;  // The kCarriedState parameters.
  // The gradients that outlast the step, by parameter.
  std::map<int, Tensor> gradients;
  // Whether the workers of the group can run their nets only together.
  bool exchanges_values = false;
  Program program;
};

// The input layer from which `layer`, a part of `plan`, gets its labels or
// targets.
const LayerProto* LabelInputOf(const Plan& plan, const LayerSummary& layer);

// A sentence about the layer with the largest tensor, for when memory is short.
std::string DescribeLargestLayer(const Plan& plan);

// Whether source number `index` of `layer` is the hidden layer of its RBM. The
// hidden layer reads `layer` in turn, and does the work of both.
bool IsWayBack(const Job& job, const LayerProto& layer, int index);

// The layers of `phase` in net order. Throws InputError for an unknown source,
// a repeated name or a cycle.
std::vector<const LayerProto*> LayersOfPhase(const Job& job, Phase phase);

// Whether a layer of the net cuts or joins the batch, which must then be full.
// Throws InputError.
bool MixesSamples(const Job& job, const PlanRequest& request);

// Runs every pass. Adds the net's parameters to `params`, so plan the training
// net first if there is one. Throws InputError. The plan points into `job`.
Plan MakePlan(const Job& job, const PlanRequest& request, ParamTable& params);

}  // namespace singa

#endif  // SINGA_NET_PLAN_H_
