// Turns the operations of layers into ONNX nodes.
//
// The layers are made for a batch of one, and asked for the plain layout, which
// is ONNX's. An operation is translated only once its result is read, so what a
// layer computes just for a metric is left out.

#ifndef SINGA_INFERENCE_ONNX_EMITTER_H_
#define SINGA_INFERENCE_ONNX_EMITTER_H_

#include <optional>
#include <string>
#include <vector>

#include "inference/onnx_graph.h"
#include "layers/layer.h"

namespace singa {

class OnnxEmitter final : public Emitter {
 public:
  // Returns the outputs of `layer`, which is built in. `inputs` are its sources
  // in any shape, and `params` the names of its arrays in the model.
  static std::vector<OnnxValue> Translate(
      Layer& layer, const Shape& first_input,
      const std::vector<OnnxValue>& inputs,
      const std::vector<std::string>& params, OnnxGraph& graph);

  Tensor NewMetric(const MetricSpec& /*spec*/) override { return {}; }
  Tensor Constant(std::vector<float> values) override;
  // An exported net carries no state: each sample starts from zero.
  Tensor State(const std::string& /*name*/,
               std::vector<float> /*first*/) override {
    return {};
  }
  void Call(HostCall call) override;
  void Expose(Tensor values, Tensor labels) override;
  void Emit(const Operation& operation) override;
  void SumOverBatch(Tensor sums, int64_t count) override;

 private:
  // The origin of a tensor. One of the fields is set.
  struct Slot {
    std::optional<OnnxValue> value{};
    std::string param{};
    std::vector<float> constant{};
    std::vector<Operation> writers{};  // Several only if they copy columns.
  };

  OnnxEmitter(const Shape& first_input, OnnxGraph& graph);

  Tensor NewBytes(int64_t /*bytes*/) override { return Add({}); }
  Tensor Add(Slot slot);

  const OnnxValue& Get(Tensor tensor);
  std::string Get(Tensor tensor, const Shape& shape);
  std::string Weights(Tensor param, const Shape& shape);
  // The inputs of a Gemm or a Conv.
  std::vector<std::string> WithBias(std::vector<std::string> inputs,
                                    Tensor bias, int64_t count);
  OnnxValue Scale(const OnnxValue& value, float factor);
  OnnxValue Finish(OnnxValue value, const Epilogue& epilogue);

  OnnxValue Write(const Elementwise& op);
  OnnxValue Write(const CopyColumns& op);
  OnnxValue Write(const Dense& op);
  OnnxValue Write(const Convolution& op);
  OnnxValue Write(const Pool& op);
  OnnxValue Write(const Lrn& op);
  OnnxValue Write(const BatchNorm& op);
  OnnxValue Write(const Crop& op);
  OnnxValue Write(const Softmax& op);
  OnnxValue Write(const OneHot& op);
  OnnxValue Write(const Lookup& op);
  OnnxValue Write(const ArgSort& op);
  OnnxValue Write(const Recurrence& op);

  std::string Indices(Tensor indices, int64_t rows);

  OnnxGraph& graph_;
  Shape images_;  // The first input, as (rows, channels, height, width).
  std::vector<Slot> slots_;  // By Tensor::id.
};

}  // namespace singa

#endif  // SINGA_INFERENCE_ONNX_EMITTER_H_
