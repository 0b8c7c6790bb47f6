// The losses that compare each output with a target of its own.

#ifndef SINGA_TENSOR_POINTWISE_LOSS_H_
#define SINGA_TENSOR_POINTWISE_LOSS_H_

#include <cmath>
#include <cstdint>

#include "tensor/operands.h"

namespace singa {

// The loss of an output x against a target t. A NaN stays a NaN.
struct LossFunction {
  enum class Kind {
    kAbsolute,  // |x - t|
    kHuber,     // (x - t)^2 / 2 up to `delta`, and a straight line beyond.
    kSigmoid    // -yes t ln(p) - no (1 - t) ln(1 - p), where p = sigmoid(x).
  };

  [[nodiscard]] constexpr float Value(float x, float t, float no,
                                      float yes) const {
    if (kind == Kind::kSigmoid) {
      const float tail = std::log1p(std::exp(-std::fabs(x)));
      return yes * t * (tail + (x > 0 ? 0 : -x)) +
             no * (1 - t) * (tail + (x < 0 ? 0 : x));
    }
    const float gap = std::fabs(x - t);
    if (kind == Kind::kAbsolute) return gap;
    return gap < delta ? gap * gap / 2 : delta * (gap - delta / 2);
  }

  // The derivative by x, which is 0 at the kink of kAbsolute.
  [[nodiscard]] constexpr float Derivative(float x, float t, float no,
                                           float yes) const {
    if (kind == Kind::kSigmoid)
      return no * (1 - t) / (1 + std::exp(-x)) - yes * t / (1 + std::exp(x));
    const float error = x - t;
    if (kind == Kind::kAbsolute) return error > 0 ? 1 : error < 0 ? -1 : error;
    return error > delta ? delta : error < -delta ? -delta : error;
  }

  Kind kind = Kind::kAbsolute;
  float delta = 1;
};

// Outputs x and their targets, both (rows, columns). `weights` (2, columns) has
// the weight of no in each column, and then that of yes.
struct LossOperands {
  void Operands(auto&& f) {
    f(x, Access::kRead);
    f(targets, Access::kRead);
    f(weights, Access::kRead);
  }

  LossFunction function{};
  int64_t rows = 0, columns = 0;
  float scale = 1;
  Tensor x{}, targets{}, weights{};
};

// A metric, like CrossEntropy. A row's term is scale * the sum of its losses.
struct PointwiseLoss {
  void Operands(auto&& f) {
    loss.Operands(f);
    f(total, Access::kModify);
  }

  LossOperands loss{};
  Tensor total{};
};

// out = scale * the derivative of each loss.
struct PointwiseLossGradient {
  void Operands(auto&& f) {
    loss.Operands(f);
    f(out, Access::kWrite);
  }

  LossOperands loss{};
  Tensor out{};
};

}  // namespace singa

#endif  // SINGA_TENSOR_POINTWISE_LOSS_H_
