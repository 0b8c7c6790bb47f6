// The activation functions. Each one's derivative follows from its output
// alone.

#ifndef SINGA_TENSOR_ACTIVATION_H_
#define SINGA_TENSOR_ACTIVATION_H_

#include <cmath>

namespace singa {

struct Activation {
  enum class Kind { kNone, kRelu, kSigmoid, kTanh };

  static constexpr Activation Relu(float negative_slope = 0) {
    return {Kind::kRelu, negative_slope};
  }
  static constexpr Activation Sigmoid() { return {Kind::kSigmoid}; }
  static constexpr Activation Tanh() { return {Kind::kTanh}; }
  static constexpr Activation ScaledTanh() {
    return {Kind::kTanh, 0, 1.7159047F, 0.66666667F};
  }

  explicit operator bool() const { return kind != Kind::kNone; }

  // The function's value at `x`. A NaN stays a NaN.
  [[nodiscard]] constexpr float Apply(float x) const {
    switch (kind) {
      case Kind::kRelu:
        return x < 0 ? negative_slope * x : x;
      case Kind::kSigmoid:
        return 1 / (1 + std::exp(-x));
      case Kind::kTanh:
        return height * std::tanh(steepness * x);
      default:
        return x;
    }
  }

  // The derivative at the point whose output is `y`.
  [[nodiscard]] constexpr float Derivative(float y) const {
    switch (kind) {
      case Kind::kRelu:
        return y > 0 ? 1 : negative_slope;
      case Kind::kSigmoid:
        return y * (1 - y);
      case Kind::kTanh:
        return steepness * height - steepness / height * y * y;
      default:
        return 1;
    }
  }

  Kind kind = Kind::kNone;
  float negative_slope = 0;  // Not negative.
  float height = 1;          // kTanh is height * tanh(steepness * x).
  float steepness = 1;
};

}  // namespace singa

#endif  // SINGA_TENSOR_ACTIVATION_H_
