#include <fmt/core.h>

#include "device/cuda/operations.h"

namespace singa::cuda {
namespace {

std::string Of(std::string_view what, const Shape& shape) {
  return fmt::format("{} of {}", what, ShapeText(shape));
}

std::string Of(std::string_view what, const Windows& w) {
  return fmt::format("{} with window {}x{}, stride {}x{} and pad {}x{}",
                     Of(what, Shape{w.batch, w.channels, w.y.in, w.x.in}),
                     w.y.kernel, w.x.kernel, w.y.stride, w.x.stride, w.y.pad,
                     w.x.pad);
}

std::string Of(std::string_view what, const Sequences& s) {
  return Of(what, Shape{s.samples, s.steps, s.units});
}

std::string Text(const Elementwise& op) {
  return Of("an elementwise operation", Shape{op.count});
}
std::string Text(const Transpose& op) {
  return Of("a transposition", Shape{op.batch, op.rows, op.columns});
}
std::string Text(const CopyColumns& op) {
  return Of("a copy", Shape{op.rows, op.columns});
}
std::string Text(const Update& op) { return Of("an update", Shape{op.count}); }
std::string Text(const Dense& op) {
  return Of("a matmul", Shape{op.rows, op.depth}) + " and " +
         ShapeText({op.depth, op.columns});
}
std::string Text(const DenseWeightGradient& op) {
  return Of("a dense weight gradient", Shape{op.batch, op.rows}) + " and " +
         ShapeText({op.batch, op.columns});
}
std::string Text(const SumRows& op) {
  return Of("a sum", Shape{op.rows, op.columns});
}
std::string Text(const Convolution& op) {
  return Of(fmt::format("a {}-filter convolution", op.filters), op.windows);
}
std::string Text(const ConvolutionGradient& op) {
  return Of(fmt::format("the gradient of a {}-filter convolution", op.filters),
            op.windows);
}
std::string Text(const Pool& op) { return Of("pooling", op.windows); }
std::string Text(const PoolGradient& op) {
  return Of("the gradient of pooling", op.windows);
}
std::string Text(const Lrn& op) {
  return Of("LRN", Shape{op.window.pixels, op.window.channels});
}
std::string Text(const LrnGradient& op) {
  return Of("the gradient of LRN", Shape{op.window.pixels, op.window.channels});
}
std::string Text(const BatchNormSums& op) {
  return Of("the sums for batch norm", Shape{op.rows, op.channels});
}
std::string Text(const BatchNorm& op) {
  return Of("batch norm", Shape{op.rows, op.channels});
}
std::string Text(const BatchNormGradient& op) {
  return Of("the gradient of batch norm", Shape{op.rows, op.channels});
}
std::string Text(const Dropout& op) {
  return Of("dropout", Shape{op.batch, op.pixels, op.channels});
}
std::string Text(const Crop& op) { return Of("a crop", op.windows); }
std::string Text(const Softmax& op) {
  return Of("a softmax", Shape{op.rows, op.columns});
}
std::string Text(const SoftmaxGradient& op) {
  return Of("the gradient of a softmax", Shape{op.rows, op.columns});
}
std::string Text(const CrossEntropy& op) {
  return Of("the cross-entropy", Shape{op.rows, op.classes});
}
std::string Text(const CountCorrect& op) {
  return Of("the accuracy", Shape{op.rows, op.classes});
}
std::string Text(const SumSquares& op) {
  return Of("the squares", Shape{op.rows, op.columns});
}
std::string Text(const CrossEntropyGradient& op) {
  return Of("the gradient of the cross-entropy", Shape{op.rows, op.classes});
}
std::string Text(const PointwiseLoss& op) {
  return Of("a loss", Shape{op.loss.rows, op.loss.columns});
}
std::string Text(const PointwiseLossGradient& op) {
  return Of("the gradient of a loss", Shape{op.loss.rows, op.loss.columns});
}
std::string Text(const RandomValues& op) {
  return Of("a random draw", Shape{op.rows, op.columns});
}
std::string Text(const OneHot& op) {
  return Of("a one-hot encoding", Shape{op.rows, op.vocabulary});
}
std::string Text(const Lookup& op) {
  return Of("a lookup", Shape{op.rows, op.table.columns});
}
std::string Text(const LookupGradient& op) {
  return Of("the gradient of a lookup", Shape{op.rows, op.table.columns});
}
std::string Text(const ArgSort& op) {
  return Of("a ranking", Shape{op.rows, op.columns});
}
std::string Text(const Recurrence& op) {
  return Of("a recurrence", op.sequences);
}
std::string Text(const RecurrenceGradient& op) {
  return Of("the gradient of a recurrence", op.sequences);
}

}  // namespace

std::string Describe(const Operation& operation) {
  return std::visit([](const auto& op) { return Text(op); }, operation);
}

}  // namespace singa::cuda
