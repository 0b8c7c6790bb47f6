// The ONNX nodes of each forward operation, apart from its epilogue.

#include <algorithm>
#include <array>
#include <cmath>

#include "inference/onnx_emitter.h"
#include "tensor/random_values.h"

namespace singa {
namespace {

using Integers = OnnxGraph::Integers;

Shape InputShape(const Windows& windows) {
  return {windows.batch, windows.channels, windows.y.in, windows.x.in};
}

std::vector<OnnxGraph::Attribute> AttributesOf(const Windows& windows) {
  const WindowAxis& y = windows.y;
  const WindowAxis& x = windows.x;
  return {{"kernel_shape", Integers{y.kernel, x.kernel}},
          {"strides", Integers{y.stride, x.stride}},
          {"pads", Integers{y.pad, x.pad, y.pad, x.pad}}};
}

// `count` places along `axis` from `first` on, with zeros beyond its ends.
OnnxValue Window(OnnxGraph& graph, OnnxValue value, int64_t axis, int64_t first,
                 int64_t count) {
  const int64_t begin = std::max<int64_t>(first, 0);
  const int64_t end = std::min(first + count, value.shape[axis]);
  if (end - begin < value.shape[axis]) {
    value.name = graph.Add("Slice", {value.name, graph.List({begin}),
                                     graph.List({end}), graph.List({axis})});
  }
  if (end - begin < count) {
    Integers pads(2 * value.shape.size());
    pads[axis] = begin - first;
    pads[value.shape.size() + axis] = first + count - end;
    value.name = graph.Add("Pad", {value.name, graph.List(pads)});
  }
  value.shape[axis] = count;
  return value;
}

}  // namespace

OnnxValue OnnxEmitter::Write(const Elementwise& op) {
  return Scale(Get(op.x), op.scale);
}

// The copies into one tensor come from left to right. Any zeros among them lie
// at its ends.
OnnxValue OnnxEmitter::Write(const CopyColumns& op) {
  std::vector<std::string> slices;
  int64_t first = op.out_width;
  int64_t columns = 0;
  for (const Operation& writer : slots_[op.out.id].writers) {
    const auto& copy = std::get<CopyColumns>(writer);
    if (!copy.x) continue;
    const OnnxValue x = graph_.View(Get(copy.x), {copy.rows, copy.x_width});
    slices.push_back(Window(graph_, x, 1, copy.x_first, copy.columns).name);
    first = std::min(first, copy.out_first);
    columns += copy.columns;
  }
  const std::string joined =
      slices.size() == 1 ? slices[0]
                         : graph_.Add("Concat", slices, {{"axis", int64_t{1}}});
  return Window(graph_, {joined, {op.rows, columns}}, 1, -first, op.out_width);
}

OnnxValue OnnxEmitter::Write(const Dense& op) {
  const Shape shape{op.rows, op.columns};
  // A matmul of constant zeros, which only adds its bias to the addend.
  if (!slots_[op.x.id].constant.empty())
    return {graph_.Constant({op.columns}, slots_[op.bias.id].constant), shape};
  const Shape weights =
      op.transposed ? Shape{op.columns, op.depth} : Shape{op.depth, op.columns};
  return {graph_.Add("Gemm",
                     WithBias({Get(op.x, {op.rows, op.depth}),
                               Weights(op.weights, weights)},
                              op.bias, op.columns),
                     {{"transB", int64_t{op.transposed ? 1 : 0}}}),
          shape};
}

OnnxValue OnnxEmitter::Write(const Convolution& op) {
  const Windows& w = op.windows;
  const Shape weights{op.filters, w.channels, w.y.kernel, w.x.kernel};
  return {graph_.Add(
              "Conv",
              WithBias({Get(op.x, InputShape(w)), Weights(op.weights, weights)},
                       op.bias, op.filters),
              AttributesOf(w)),
          {w.batch, op.filters, w.y.out(), w.x.out()}};
}

OnnxValue OnnxEmitter::Write(const Pool& op) {
  const Windows& w = op.windows;
  std::vector<OnnxGraph::Attribute> attributes = AttributesOf(w);
  if (op.kind == PoolKind::kAverage)
    attributes.emplace_back("count_include_pad", int64_t{1});
  return {graph_.Add(op.kind == PoolKind::kMax ? "MaxPool" : "AveragePool",
                     {Get(op.x, InputShape(w))}, attributes),
          {w.batch, w.channels, w.y.out(), w.x.out()}};
}

OnnxValue OnnxEmitter::Write(const Lrn& op) {
  const LrnWindow& w = op.window;
  // Runtimes refuse an alpha or beta of 0, with which LRN only scales.
  if (w.alpha == 0 || w.beta == 0)
    return Scale(Get(op.x), std::pow(w.k, -w.beta));
  return {graph_.Add("LRN", {Get(op.x, images_)},
                     {{"size", w.size},
                      {"alpha", w.alpha},
                      {"beta", w.beta},
                      {"bias", w.k}}),
          images_};
}

OnnxValue OnnxEmitter::Write(const BatchNorm& op) {
  const Shape shape =
      op.rows == images_[0] ? Shape{op.rows, op.channels} : images_;
  std::vector inputs{Get(op.x, shape)};
  for (const Tensor param :
       {op.scale, op.shift, op.running_mean, op.running_variance})
    inputs.push_back(Weights(param, {op.channels}));
  return {graph_.Add("BatchNormalization", inputs,
                     {{"epsilon", static_cast<float>(kBatchNormEpsilon)}}),
          shape};
}

OnnxValue OnnxEmitter::Write(const Crop& op) {
  const CropWindow centre(op, 0, 0);
  OnnxValue value = graph_.View(Get(op.x), InputShape(op.windows));
  value = Window(graph_, value, 2, centre.top, op.windows.y.kernel);
  value = Window(graph_, value, 3, centre.left, op.windows.x.kernel);
  return Scale(value, op.scale);
}

OnnxValue OnnxEmitter::Write(const Softmax& op) {
  const Shape shape{op.rows, op.columns};
  return {graph_.Add("Softmax", {Get(op.x, shape)}, {{"axis", int64_t{1}}}),
          shape};
}

std::string OnnxEmitter::Indices(Tensor indices, int64_t rows) {
  return graph_.Cast(Get(indices, {rows}), onnx::kInt64);
}

OnnxValue OnnxEmitter::Write(const OneHot& op) {
  constexpr std::array kOffAndOn{0.0F, 1.0F};
  return {graph_.Add("OneHot", {Indices(op.indices, op.rows),
                                graph_.List({op.vocabulary}),
                                graph_.Constant({2}, kOffAndOn)}),
          {op.rows, op.vocabulary}};
}

// The lookup is an embedding's, which has no bias and is not transposed.
OnnxValue OnnxEmitter::Write(const Lookup& op) {
  const TableShape& table = op.table;
  return {graph_.Add("Gather",
                     {Weights(op.weights, {table.vocabulary, table.columns}),
                      Indices(op.indices, op.rows)}),
          {op.rows, table.columns}};
}

// TopK gives a tie to the smaller column, so it ranks them from the last.
OnnxValue OnnxEmitter::Write(const ArgSort& op) {
  const std::string reversed = graph_.Add(
      "Slice", {Get(op.x, {op.rows, op.columns}), graph_.List({-1}),
                graph_.List({INT64_MIN}), graph_.List({1}), graph_.List({-1})});
  const std::string from_last =
      graph_.Add("TopK", {reversed, graph_.List({op.top})}, {}, /*outputs=*/2,
                 /*wanted=*/1);
  return {
      graph_.Cast(graph_.Add("Sub", {graph_.List({op.columns - 1}), from_last}),
                  onnx::kFloat32),
      {op.rows, op.top}};
}

// ONNX's operators include the matmuls that give the gates their inputs.
OnnxValue OnnxEmitter::Write(const Recurrence& op) {
  const Sequences& s = op.sequences;
  const bool is_gru = s.cell == Cell::kGru;
  const auto input_matmul = [&](int gate) -> const Dense& {
    return std::get<Dense>(slots_[op.trace.gates[gate].id].writers.at(0));
  };
  std::vector<std::string> weights;
  std::vector<std::string> recurrent;
  std::vector<std::string> biases;
  // ONNX's LSTM has the gates in the order i, o, f, g.
  for (const int gate :
       is_gru ? std::vector{0, 1, 2} : std::vector{0, 3, 1, 2}) {
    weights.push_back(slots_[input_matmul(gate).weights.id].param);
    recurrent.push_back(slots_[op.weights[gate].id].param);
    if (const Tensor bias = input_matmul(gate).bias)
      biases.push_back(slots_[bias.id].param);
  }
  const int64_t rows = s.gates() * s.units;
  const int64_t depth = input_matmul(0).depth;
  std::vector<std::string> inputs{
      graph_.Add("Transpose",
                 {Get(input_matmul(0).x, {s.samples, s.steps, depth})},
                 {{"perm", Integers{1, 0, 2}}}),
      graph_.Weights(weights, {1, rows, depth}),
      graph_.Weights(recurrent, {1, rows, s.units}),
      // The recurrent matmuls have biases too, which are zero.
      biases.empty() ? "" : graph_.Weights(biases, {1, 2 * rows})};
  if (op.first.output) {
    inputs.emplace_back();  // The lengths, which are all the same.
    inputs.push_back(graph_.Add(
        "Unsqueeze",
        {Get(op.first.output, {s.samples, s.units}), graph_.List({0})}));
  }
  std::vector<OnnxGraph::Attribute> attributes{{"hidden_size", s.units}};
  if (is_gru) attributes.emplace_back("linear_before_reset", int64_t{1});
  const std::string by_step =
      graph_.Add(is_gru ? "GRU" : "LSTM", inputs, attributes);
  return {graph_.Add("Transpose", {by_step}, {{"perm", Integers{2, 0, 1, 3}}}),
          {s.samples, s.steps, 1, s.units}};
}

}  // namespace singa
