// A layer: its shapes, and forward and backward as device operations.
//
// Layers exist only while a plan is made. They never see memory, a device or
// another worker, and they emit unfused operations that each write new tensors.

#ifndef SINGA_LAYERS_LAYER_H_
#define SINGA_LAYERS_LAYER_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/shape.h"
#include "layers/host_call.h"
#include "layers/param_spec.h"
#include "tensor/operations.h"

namespace singa {

// The memory order of a value of shape (batch, channels, height, width). Values
// of other ranks have only one.
enum class Layout { kPlain, kChannelsLast };

// What a layer's options and input shapes determine.
struct LayerTraits {
  enum class Wants { kPlain, kChannelsLast, kEither };
  // What a subset of the output's features (axis 1) is computed from. This
  // decides whether the layer can be tensor parallel.
  enum class Features {
    kInseparable,
    kFromTheirOwn,  // The same features of each input.
    // All of the input. The layer makes only LayerSetup::OwnFeatures.
    kFromAll,
  };

  std::vector<Shape> outputs{};
  std::vector<ParamSpec> params{};
  // The layout of all the layer's inputs and outputs.
  Wants layout = Wants::kEither;
  // If not 0, the last source gives labels below this rather than values.
  int64_t label_classes = 0;
  // Gradients start at a loss, and none flows into its outputs.
  bool is_loss = false;
  // Each consumer takes the next output, rather than all taking the first.
  bool output_per_consumer = false;
  Features features = Features::kInseparable;
  // If not 0, the source must hold whole numbers from 0 to below this.
  int64_t index_limit = 0;
  // Whether the outputs may be indices, which the wire must not round.
  bool exact_outputs = false;
  // Whether the layer is a reason to run a net, even without a loss or labels.
  bool reports = false;
  // Whether the layer writes its source out, with that source's labels if any.
  bool writes_output = false;
  // If not empty: why one worker must run the layer on the whole batch.
  std::string_view why_whole{};
};

inline constexpr std::string_view kMixesSamples = "it cuts or joins the batch";

// What a model answers for a sample.
enum class Answer {
  kClass,    // One of `width` classes.
  kYesOrNo,  // A probability for each of `width` labels.
  kValues    // `width` real values.
};

// The outputs that a metric compares with the data's labels, from which an
// evaluation takes its scores.
struct Comparison {
  Answer answer = Answer::kClass;
  int64_t width = 0;
  Tensor outputs{};  // (rows, width)
  Tensor labels{};   // For classes (rows) in int32, and else like `outputs`.
  // For classes: how many of the best count as right, and whether `outputs`
  // need a softmax to be probabilities.
  int64_t top = 1;
  bool are_logits = true;
};

// A mean that a layer reports.
struct MetricSpec {
  std::string name;                      // The key in metrics.jsonl.
  std::string label;                     // The name in the log.
  std::function<double(double)> show{};  // What is shown, if not the mean.
  // Whether a float64 count follows its total. If not, each row adds a term.
  bool counts_itself = false;
  std::optional<Comparison> comparison{};
};

// Collects a layer's work.
class Emitter {
 public:
  virtual ~Emitter() = default;

  // A tensor of `count` values.
  template <typename T = float>
  Tensor New(int64_t count) {
    return NewBytes(count * int64_t{sizeof(T)});
  }
  // Adds a metric, and returns the tensor for the float64 total of its terms.
  virtual Tensor NewMetric(const MetricSpec& spec) = 0;
  // A tensor that always holds `values`.
  virtual Tensor Constant(std::vector<float> values) = 0;
  // A tensor that lasts from batch to batch, and holds `first` at the start of
  // an evaluation or of a text. Later calls with this name give the same
  // tensor.
  virtual Tensor State(const std::string& name, std::vector<float> first) = 0;

  virtual void Call(HostCall call) = 0;
  // Keeps the layer's input, and its labels if any, for the host to read.
  virtual void Expose(Tensor values, Tensor labels) = 0;
  virtual void Emit(const Operation& operation) = 0;
  // Emits `op` into a new tensor of `count` values.
  template <typename Op>
  Tensor Compute(int64_t count, Op op) {
    op.out = New(count);
    Emit(op);
    return op.out;
  }
  // Completes float64 sums over this worker's samples to sums over the batch.
  virtual void SumOverBatch(Tensor sums, int64_t count) = 0;

 private:
  virtual Tensor NewBytes(int64_t bytes) = 0;
};

struct Ports {
  Layout layout = Layout::kPlain;
  std::vector<Tensor> inputs;
  Tensor labels;
  std::vector<Tensor> params;
  std::vector<Tensor> outputs;  // Set by Forward. One may be an input.
};

struct Gradients {
  std::vector<Tensor> of_outputs;  // At least one is present, except in a loss.
  std::vector<bool> wanted;        // By input.
  // Set by Backward. One may be an output's gradient.
  std::vector<Tensor> of_inputs;
  std::vector<Tensor> of_params;
};

class Layer {
 public:
  virtual ~Layer() = default;

  [[nodiscard]] const LayerTraits& traits() const { return traits_; }

  virtual void Forward(Emitter& emitter, Ports& ports) = 0;
  // Called only if the layer has parameters or an input's gradient is wanted.
  virtual void Backward(Emitter& emitter, const Ports& ports,
                        Gradients& gradients) = 0;

 protected:
  LayerTraits traits_;
};

}  // namespace singa

#endif  // SINGA_LAYERS_LAYER_H_
