// What a plan is made from, beside the job.

#ifndef SINGA_NET_IR_PLAN_REQUEST_H_
#define SINGA_NET_IR_PLAN_REQUEST_H_

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/shape.h"
#include "config/job.h"
#include "layers/architecture.h"
#include "layers/embedded_columns.h"
#include "layers/setup.h"
#include "net/ir/split.h"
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
  std::optional<TextSignature> text{};  // Set for a kTextInput.
  int64_t set_bytes = 0;  // What a GPU needs to keep the set; 0 if it cannot.
};

// The num_output or num_filters that stands for LabelSignature::count.
inline constexpr int kWidthFromData = -1;

struct PlanRequest {
  Phase phase = kDefaultPhase;
  std::map<std::string, InputSignature> inputs;  // By input layer name.
  // What the data says: each meanfile by its layer's name, and the size of the
  // vocabulary, or 0.
  std::map<std::string, std::vector<float>> means;
  int64_t vocabulary = 0;
  // The model of each kPretrained, by its layer's name.
  std::map<std::string, std::shared_ptr<const Architecture>> architectures;
  // Whether the training layers take one time step at a time, and expose the
  // logits of their loss.
  bool generates = false;
  // The update rule of a kTrain net. With a rule the net updates its own
  // parameters; without, it leaves their gradients in the ParamStore.
  std::optional<UpdateRule> local_update;
  // Whether local_update applies only to sharded parameters.
  bool updates_only_shards = false;
  // Whether clip_norm is left to whatever takes the gradients from the store.
  bool leaves_clipping = false;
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
  // Whether the net will run on the tuned CPU kernels.
  bool tuned_cpu = false;
  // Whether it will run on a GPU, or is planned as if it did.
  bool joints = false;
  // Whether activations are stored in bfloat16: with `tuned_cpu`, only while
  // they wait for backward.
  bool bfloat16 = false;
};

}  // namespace singa

#endif  // SINGA_NET_IR_PLAN_REQUEST_H_
