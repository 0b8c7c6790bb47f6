// Builds an ONNX graph, node by node, with names that are all different.

#ifndef SINGA_INFERENCE_ONNX_GRAPH_H_
#define SINGA_INFERENCE_ONNX_GRAPH_H_

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "base/shape.h"
#include "model/model_file.h"
#include "proto/onnx.pb.h"

namespace singa {

// A value that depends on the input. Between layers it is in float32.
struct OnnxValue {
  std::string name;
  Shape shape;  // For a batch of one. The first size grows with the batch.
};

// Each string that a call returns names a value, for later nodes to read.
class OnnxGraph {
 public:
  using Integers = std::vector<int64_t>;
  using Attribute =
      std::pair<const char*, std::variant<int64_t, float, Integers, std::string,
                                          std::vector<std::string>>>;

  // `graph` must outlive this object.
  explicit OnnxGraph(onnx::Graph& graph);

  // Declare the graph's inputs and output. `shape` is that of one sample. An
  // input gets a suffix if its name is taken.
  OnnxValue AddInput(const std::string& name, const Shape& shape,
                     onnx::Element element = onnx::kFloat32);
  void AddOutput(const OnnxValue& value, const Shape& shape);

  // What the names of the next nodes start with, such as a layer's name.
  void set_scope(std::string scope) { scope_ = std::move(scope); }
  // Adds a node, and returns number `wanted` of its `outputs`. A `type` that is
  // not standard starts with its domain and a full stop.
  std::string Add(std::string_view type, const std::vector<std::string>& inputs,
                  const std::vector<Attribute>& attributes = {},
                  int outputs = 1, int wanted = 0);
  std::string Cast(const std::string& value, onnx::Element element);
  // `value` in another shape. It adds a node only if that differs.
  OnnxValue View(const OnnxValue& value, const Shape& shape);
  // `value` combined with `operand`, which is of its shape or broadcasts to it.
  OnnxValue Apply(std::string_view type, const OnnxValue& value,
                  const std::string& operand);

  std::string Constant(const Shape& shape, std::span<const float> values);
  std::string Scalar(float value) { return Constant({}, {&value, 1}); }
  std::string List(const Integers& values);
  std::string Doubles(const std::vector<double>& values);
  // Index and Text are scalars.
  std::string Index(int64_t value);
  std::string Text(const std::string& value);
  // The model's `arrays` end to end, then zeros. They take no memory until
  // LoadWeights, and are stored once however often they are used.
  std::string Weights(const std::vector<std::string>& arrays,
                      const Shape& shape);

  // The bytes that LoadWeights will add to the graph.
  [[nodiscard]] int64_t weight_bytes() const { return weight_bytes_; }
  void LoadWeights(const ArrayReader& model);

 private:
  std::string NewName(const std::string& wanted);
  onnx::Tensor& AddTensor(const std::string& name, onnx::Element element,
                          const Shape& shape);

  onnx::Graph& graph_;
  std::string scope_;
  std::map<std::string, int> names_;  // How often each name was wanted.
  std::map<std::vector<std::string>, onnx::Tensor*> weights_;
  int64_t weight_bytes_ = 0;
};

}  // namespace singa

#endif  // SINGA_INFERENCE_ONNX_GRAPH_H_
