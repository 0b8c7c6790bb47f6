#include <algorithm>
#include <cfloat>
#include <cmath>

#include "device/reference/operations.h"

namespace singa::reference {
namespace {

float Target(const auto& op, const Frame& frame, int64_t row, int64_t column) {
  const bool is_label = frame.Get<int32_t>(op.labels)[row] == column;
  return (op.weights ? frame.Get(op.weights)[column] : 1) *
         ((is_label ? 1 - op.smoothing : 0) +
          op.smoothing / static_cast<float>(op.classes));
}

// The scaled `member` of the loss function, at value `i`.
float LossAt(auto member, const LossOperands& loss, const Frame& frame,
             int64_t i) {
  const float* no = frame.Get(loss.weights) + i % loss.columns;
  return loss.scale * (loss.function.*member)(frame.Get(loss.x)[i],
                                              frame.Get(loss.targets)[i], *no,
                                              no[loss.columns]);
}

}  // namespace

void Run(const Softmax& op, const Frame& frame) {
  for (int64_t row = 0; row < op.rows; ++row) {
    const float* x = frame.Get(op.x) + row * op.columns;
    const double largest = *std::max_element(x, x + op.columns);
    double sum = 0;
    for (int64_t j = 0; j < op.columns; ++j) sum += std::exp(x[j] - largest);
    for (int64_t j = 0; j < op.columns; ++j) {
      frame.Get(op.out)[row * op.columns + j] =
          static_cast<float>(std::exp(x[j] - largest) / sum);
    }
  }
}

void Run(const SoftmaxGradient& op, const Frame& frame) {
  for (int64_t row = 0; row < op.rows; ++row) {
    const float* y = frame.Get(op.y) + row * op.columns;
    const float* dy = frame.Get(op.dy) + row * op.columns;
    double mean = 0;
    for (int64_t j = 0; j < op.columns; ++j) mean += y[j] * dy[j];
    for (int64_t j = 0; j < op.columns; ++j) {
      frame.Get(op.out)[row * op.columns + j] =
          static_cast<float>(y[j] * (dy[j] - mean));
    }
  }
}

void Run(const CrossEntropy& op, const Frame& frame) {
  for (int64_t row = 0; row < std::min(op.rows, frame.state.samples); ++row) {
    for (int64_t j = 0; j < op.classes; ++j) {
      const float p = frame.Get(op.probabilities)[row * op.classes + j];
      *frame.Get<double>(op.total) -= op.scale * Target(op, frame, row, j) *
                                      std::log(std::max<double>(p, FLT_MIN));
    }
  }
}

void Run(const CountCorrect& op, const Frame& frame) {
  for (int64_t row = 0; row < std::min(op.rows, frame.state.samples); ++row) {
    const float* scores = frame.Get(op.scores) + row * op.classes;
    const int64_t label = frame.Get<int32_t>(op.labels)[row];
    int64_t not_better = 0;
    for (int64_t j = 0; j < op.classes; ++j) {
      if (j <= label ? scores[j] <= scores[label] : scores[j] < scores[label])
        ++not_better;
    }
    if (op.classes - not_better < op.top) ++*frame.Get<double>(op.total);
  }
}

void Run(const SumSquares& op, const Frame& frame) {
  for (int64_t i = 0; i < std::min(op.rows, frame.state.samples) * op.columns;
       ++i) {
    *frame.Get<double>(op.total) += frame.Get(op.x)[i] * frame.Get(op.x)[i];
  }
}

void Run(const CrossEntropyGradient& op, const Frame& frame) {
  for (int64_t i = 0; i < op.rows * op.classes; ++i) {
    const int64_t row = i / op.classes;
    const int32_t label = frame.Get<int32_t>(op.labels)[row];
    const float mass = op.weights
                           ? (1 - op.smoothing) * frame.Get(op.weights)[label] +
                                 op.smoothing * op.mean_weight
                           : 1;
    frame.Get(op.out)[i] = op.scale * (frame.Get(op.probabilities)[i] * mass -
                                       Target(op, frame, row, i % op.classes));
  }
}

void Run(const PointwiseLoss& op, const Frame& frame) {
  const int64_t rows = std::min(op.loss.rows, frame.state.samples);
  for (int64_t i = 0; i < rows * op.loss.columns; ++i)
    *frame.Get<double>(op.total) +=
        LossAt(&LossFunction::Value, op.loss, frame, i);
}

void Run(const PointwiseLossGradient& op, const Frame& frame) {
  for (int64_t i = 0; i < op.loss.rows * op.loss.columns; ++i)
    frame.Get(op.out)[i] = LossAt(&LossFunction::Derivative, op.loss, frame, i);
}

}  // namespace singa::reference
