// A layer of a net, as the passes that look at all of it see it.

#ifndef SINGA_NET_LAYER_SUMMARY_H_
#define SINGA_NET_LAYER_SUMMARY_H_

#include <string>
#include <tuple>
#include <vector>

#include "config/schema_fwd.h"
#include "layers/layer.h"

namespace singa {

// One output of a node.
struct Edge {
  // As outputs of an input layer: its labels, of shape (rows, 1), in int32 and
  // as values.
  static constexpr int kLabels = -1;
  static constexpr int kLabelValues = -2;

  [[nodiscard]] bool is_labels() const { return output < 0; }
  bool operator==(const Edge&) const = default;
  bool operator<(const Edge& other) const {
    return std::tie(node, output) < std::tie(other.node, other.output);
  }

  int node = 0;
  int output = 0;
};

// A layer that reads the labels or the values of an input as whole numbers
// below `limit`. With 0, any labels will do.
struct ValueUse {
  std::string layer;
  int64_t limit = 0;
};

// The purpose of wiring that leaves the later time steps of a value unread.
inline constexpr std::string_view kFirstSteps = "first time steps";

// Shapes are those of the whole batch and of all features.
struct LayerSummary {
  // That of the value whose rows it works on.
  [[nodiscard]] const Shape& rows_shape() const {
    return (inputs.empty() ? traits.outputs : inputs)[0];
  }

  [[nodiscard]] int64_t rows_per_sample() const {
    return rows_shape()[0] / samples;
  }

  const LayerProto* conf = nullptr;
  std::string type_name;  // Job::TypeName of `conf`.
  // If not empty, this is not the layer of `conf`, but was added for it.
  std::string_view purpose;
  bool is_input = false;
  bool reads_labels = false;
  int64_t samples = 1;  // Each has as many rows as it has time steps.
  LayerTraits traits;
  std::vector<Edge> sources;  // Labels come last.
  std::vector<Shape> inputs;  // By source.
  std::vector<int> params;    // Places in the ParamTable.

  std::vector<ValueUse> label_uses, index_uses;  // Of an input.

  // Set by lowering.
  std::vector<bool> returns_gradient;  // By source.
  int64_t first_row = 0;               // Of those that this worker computes.
  Tensor value, gradient;  // Of its first output here, under keep_values.
};

}  // namespace singa

#endif  // SINGA_NET_LAYER_SUMMARY_H_
