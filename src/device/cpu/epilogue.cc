#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "device/cpu/epilogue.cc"
#include <hwy/foreach_target.h>

#include "device/cpu/epilogue-inl.h"

HWY_BEFORE_NAMESPACE();
namespace singa::cpu::HWY_NAMESPACE {

void Output::Store(const float* values, int64_t first, int64_t count) const {
  using Kind = Activation::Kind;
  float* out = out_ + first;
  const float* addend = addend_ == nullptr ? nullptr : addend_ + first;
  // Stores stage(sum, i, lanes).
  const auto store = [=](const auto& stage) {
    if (addend == nullptr) {
      ForEachVector(count, [=](int64_t i, auto lanes) {
        lanes.Store(stage(lanes.Load(values + i), i, lanes), out + i);
      });
    } else {
      ForEachVector(count, [=](int64_t i, auto lanes) {
        lanes.Store(
            stage(lanes.Load(values + i) + lanes.Load(addend + i), i, lanes),
            out + i);
      });
    }
  };
  const Activation& function = derivative_at_ == nullptr
                                   ? epilogue_.activation
                                   : epilogue_.derivative_of;
  const Vec negative_slope = Splat(function.negative_slope);
  const Vec height = Splat(function.height);
  const Vec steepness = Splat(function.steepness);

  if (derivative_at_ != nullptr) {
    const float* derivative_at = derivative_at_ + first;
    if (function.kind == Kind::kRelu) {
      store([=](Vec x, int64_t i, auto lanes) {
        return hn::IfThenElse(hn::Gt(lanes.Load(derivative_at + i), Zeros()), x,
                              x * negative_slope);
      });
      return;
    }
    // The other derivatives are quadratic in the output.
    const bool sigmoid = function.kind == Kind::kSigmoid;
    const Vec constant = sigmoid ? Zeros() : steepness * height;
    const Vec linear = Splat(sigmoid ? 1 : 0);
    const Vec square = steepness / height;
    store([=](Vec x, int64_t i, auto lanes) {
      const Vec y = lanes.Load(derivative_at + i);
      return x * hn::MulAdd(y, hn::NegMulAdd(square, y, linear), constant);
    });
  } else if (function.kind == Kind::kRelu) {
    store([=](Vec x, int64_t, auto) {
      return hn::IfThenElse(hn::Lt(x, Zeros()), x * negative_slope, x);
    });
  } else if (function.kind == Kind::kSigmoid) {
    store([](Vec x, int64_t, auto) { return Sigmoid(x); });
  } else if (function.kind == Kind::kTanh) {
    store([=](Vec x, int64_t, auto) { return height * Tanh(steepness * x); });
  } else {
    store([](Vec x, int64_t, auto) { return x; });
  }
}

}  // namespace singa::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
