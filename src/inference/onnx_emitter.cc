// Keeps track of the tensors. onnx_operations.cc has the nodes of each
// operation.

#include "inference/onnx_emitter.h"

#include <stdexcept>
#include <utility>

#include "layers/setup.h"

namespace singa {
namespace {

std::logic_error NotInInference(const std::string& what) {
  return std::logic_error(what + " has no place in an exported net");
}

}  // namespace

std::vector<OnnxValue> OnnxEmitter::Translate(
    Layer& layer, const Shape& first_input,
    const std::vector<OnnxValue>& inputs,
    const std::vector<std::string>& params, OnnxGraph& graph) {
  OnnxEmitter emitter(first_input, graph);
  Ports ports;
  for (const OnnxValue& input : inputs)
    ports.inputs.push_back(emitter.Add({.value = input}));
  for (const std::string& param : params)
    ports.params.push_back(emitter.Add({.param = param}));
  layer.Forward(emitter, ports);

  std::vector<OnnxValue> outputs;
  outputs.reserve(ports.outputs.size());
  for (const Tensor output : ports.outputs)
    outputs.push_back(emitter.Get(output));
  return outputs;
}

OnnxEmitter::OnnxEmitter(const Shape& first_input, OnnxGraph& graph)
    : graph_(graph) {
  const ImageShape images = ImageShape::Of(first_input);
  images_ = {images.batch, images.channels, images.height, images.width};
}

Tensor OnnxEmitter::Constant(std::vector<float> values) {
  return Add({.constant = std::move(values)});
}

void OnnxEmitter::Call(HostCall /*call*/) {
  throw NotInInference("a call on the host");
}

void OnnxEmitter::Expose(Tensor /*values*/, Tensor /*labels*/) {
  throw NotInInference("an output layer");
}

void OnnxEmitter::SumOverBatch(Tensor /*sums*/, int64_t /*count*/) {
  throw NotInInference("a sum over the batch");
}

void OnnxEmitter::Emit(const Operation& operation) {
  std::visit(
      [&](const auto& op) {
        if constexpr (requires { op.out; })
          slots_[op.out.id].writers.push_back(operation);
      },
      operation);
}

Tensor OnnxEmitter::Add(Slot slot) {
  slots_.push_back(std::move(slot));
  return {static_cast<int>(slots_.size()) - 1};
}

const OnnxValue& OnnxEmitter::Get(Tensor tensor) {
  Slot& slot = slots_[tensor.id];
  if (slot.value) return slot.value.value();
  return slot.value.emplace(std::visit(
      [&](const auto& op) -> OnnxValue {
        if constexpr (!requires(OnnxEmitter & self) { self.Write(op); }) {
          throw NotInInference("an operation of training");
        } else if constexpr (requires { op.epilogue; }) {
          return Finish(this->Write(op), op.epilogue);
        } else {
          return this->Write(op);
        }
      },
      slot.writers.at(0)));
}

std::string OnnxEmitter::Get(Tensor tensor, const Shape& shape) {
  return graph_.View(Get(tensor), shape).name;
}

std::string OnnxEmitter::Weights(Tensor param, const Shape& shape) {
  return graph_.Weights({slots_[param.id].param}, shape);
}

std::vector<std::string> OnnxEmitter::WithBias(std::vector<std::string> inputs,
                                               Tensor bias, int64_t count) {
  if (bias) inputs.push_back(Weights(bias, {count}));
  return inputs;
}

OnnxValue OnnxEmitter::Scale(const OnnxValue& value, float factor) {
  return factor == 1 ? value
                     : graph_.Apply("Mul", value, graph_.Scalar(factor));
}

OnnxValue OnnxEmitter::Finish(OnnxValue value, const Epilogue& epilogue) {
  if (epilogue.addend)
    value = graph_.Apply("Add", value, Get(epilogue.addend, value.shape));
  const Activation& activation = epilogue.activation;
  switch (activation.kind) {
    case Activation::Kind::kRelu:
      value.name = activation.negative_slope == 0
                       ? graph_.Add("Relu", {value.name})
                       : graph_.Add("LeakyRelu", {value.name},
                                    {{"alpha", activation.negative_slope}});
      break;
    case Activation::Kind::kSigmoid:
      value.name = graph_.Add("Sigmoid", {value.name});
      break;
    case Activation::Kind::kTanh:
      value.name =
          graph_.Add("Tanh", {Scale(value, activation.steepness).name});
      return Scale(value, activation.height);
    case Activation::Kind::kNone:
      break;
  }
  return value;
}

}  // namespace singa
