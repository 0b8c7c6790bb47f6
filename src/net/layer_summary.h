// A layer of a net, as the passes that look at all of it see it.

#ifndef SINGA_NET_LAYER_SUMMARY_H_
#define SINGA_NET_LAYER_SUMMARY_H_

#include <compare>
#include <vector>

#include "layers/layer.h"
#include "proto/job.pb.h"

namespace singa {

// One output of a node.
struct Edge {
  // As the output of an input layer: its labels, of shape (rows, 1).
  static constexpr int kLabels = -1;

  [[nodiscard]] bool is_labels() const { return output == kLabels; }
  auto operator<=>(const Edge&) const = default;

  int node = 0;
  int output = 0;
};

// Shapes are those of the whole batch and of all features.
struct LayerSummary {
  // That of the value whose rows it works on.
  [[nodiscard]] const Shape& rows_shape() const {
    return (inputs.empty() ? traits.outputs : inputs)[0];
  }

  const LayerProto* conf = nullptr;
  bool is_input = false;
  LayerTraits traits;
  std::vector<Edge> sources;  // Labels come last.
  std::vector<Shape> inputs;  // By source.
  std::vector<int> params;    // Places in the ParamTable.

  // Set by lowering.
  bool has_gradient = false;  // Whether backward reaches one of its outputs.
  int64_t first_row = 0;      // Of those that this worker computes.
  Tensor value, gradient;     // Of its first output here, under keep_values.
};

}  // namespace singa

#endif  // SINGA_NET_LAYER_SUMMARY_H_
