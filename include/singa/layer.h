// A layer of your own. docs/api.md is the manual.

#ifndef SINGA_LAYER_H_
#define SINGA_LAYER_H_

#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "proto/job.pb.h"

namespace singa {

// Arrays are float32 and row-major. Axis 0 of a value is its rows: one for each
// sample and time step, with row sample * steps + t for a sample's step t.
using Dimensions = std::vector<int64_t>;

// What a layer is set up for.
struct LayerContext {
  // `job` and `conf` have your extensions, and outlive the layer.
  const JobProto& job;
  const LayerProto& conf;
  Phase phase = kTrain;              // kTrain, kVal or kTest.
  std::vector<Dimensions> inputs{};  // By source.
  int64_t steps = 1;                 // The layer's unroll_len.
  // Where row 0 is among the rows of the whole batch, and how many those are. A
  // loss divides its gradient by batch_rows / steps. Both are 0 without
  // sources.
  int64_t first_row = 0;
  int64_t batch_rows = 0;
};

// A mean that is printed, and recorded in metrics.jsonl.
struct MetricDescription {
  std::string name;
  // What is shown for a mean, such as its exponential. By default, the mean.
  std::function<double(double)> show{};
};

struct LayerDescription {
  // The output's shape: two or more sizes, or none if the layer only reports.
  Dimensions output{};
  // The parameters' shapes, in the order of the job's `param` entries. Without
  // an `init`, a parameter of two or more dimensions starts as a weight
  // (outputs, inputs...), and the rest at 0.
  std::vector<Dimensions> params{};
  std::vector<MetricDescription> metrics{};
  // Whether gradients start at this layer, so that Backward is called with no
  // output gradient.
  bool is_loss = false;
  // If not 0, the last source gives a label below this for each row, rather
  // than an input.
  int64_t label_classes = 0;
  // Whether the layer treats each sample on its own, so that a group can run it
  // data parallel. If not, the group's first worker runs it on the whole batch.
  bool splits_by_batch = false;
};

// The terms that one batch adds to a mean.
struct MetricTerms {
  double sum = 0;
  int64_t count = 0;
};

// What a layer reads. The arrays are in host memory, whatever the device, and
// valid during one call.
struct LayerArrays {
  // Counts the batches of this net from 0, over resumed runs and all groups. A
  // layer that reads data, or draws numbers, should do so as a function of it.
  int64_t batch = 0;
  // Rows from this one on only pad the last batch of a set, and must add to no
  // metric.
  int64_t real_rows = INT64_MAX;
  std::vector<std::span<const float>> inputs;
  std::span<const int32_t> labels;
  std::vector<std::span<const float>> params;
};

// The gradients that Backward reads (`output`) and writes. `inputs` and
// `params` start at zero.
struct LayerGradients {
  std::span<const float> output;         // Empty in a loss.
  std::vector<std::span<float>> inputs;  // Empty where none is needed.
  std::vector<std::span<float>> params;  // Sums over the rows.
};

// The base class of your layers. Each net of each worker has an object of its
// own, which one thread uses. More are set up, and never run, while the job is
// planned. Throw any std::exception to end the job with its text.
class UserLayer {
 public:
  virtual ~UserLayer() = default;

  // Describes the layer. Called once, before any other method. An exception
  // here means that the job is wrong.
  virtual LayerDescription Setup(const LayerContext& context) = 0;

  // Computes `output` and `metrics`, which start at zero.
  virtual void Forward(const LayerArrays& arrays, std::span<float> output,
                       std::span<MetricTerms> metrics) = 0;

  // Computes `gradients`, if any is needed. It follows a Forward on the same
  // arrays, whose result is `output`.
  virtual void Backward(const LayerArrays& /*arrays*/,
                        std::span<const float> /*output*/,
                        const LayerGradients& /*gradients*/) {}
};

}  // namespace singa

#endif  // SINGA_LAYER_H_
