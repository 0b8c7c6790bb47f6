#include "ops/update.h"

#include <cmath>

#include "device/cpu/kernels.h"
#include "device/cpu/tasks.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "device/cpu/update.cc"
#include <hwy/foreach_target.h>

#include "device/cpu/update-inl.h"

HWY_BEFORE_NAMESPACE();
namespace singa::cpu::HWY_NAMESPACE {
namespace {

float BiasCorrection(float beta, int64_t updates) {
  return static_cast<float>(1 / (1 - std::pow(beta, updates)));
}

// A moving average that keeps the fraction `decay` of its state.
struct Average {
  explicit Average(float decay) : keep(Splat(decay)), take(Splat(1 - decay)) {}
  HWY_INLINE Vec operator()(Vec state, Vec term) const {
    return hn::MulAdd(keep, state, take * term);
  }

  Vec keep;
  Vec take;
};

}  // namespace

Updater::Updater(const UpdateTarget& target, const Frame& frame, float factor)
    : rule_(target.rule),
      factor_(factor),
      rate_(frame.state.learning_rate * target.rate_scale),
      h_correction_(BiasCorrection(rule_.beta1, frame.state.updates)),
      v_correction_(BiasCorrection(rule_.beta2, frame.state.updates)),
      weights_(frame.Get(target.weights)),
      h_(frame.Get(target.h)),
      v_(frame.Get(target.v)) {}

void Updater::Apply(const float* gradient, int64_t first, int64_t count) const {
  using Kind = UpdateRule::Kind;
  const bool decoupled = rule_.kind == Kind::kAdamW;
  const bool clips = rule_.clip_high > rule_.clip_low;
  const Vec factor = Splat(factor_);
  const Vec low = Splat(rule_.clip_low);
  const Vec high = Splat(rule_.clip_high);
  const Vec decay = Splat(rule_.weight_decay);
  float* weights = weights_ + first;
  float* hs = h_ == nullptr ? nullptr : h_ + first;
  float* vs = v_ == nullptr ? nullptr : v_ + first;
  // step(w, g, h, v) moves the state and returns the new weight.
  const auto update = [=](auto states, const auto& step) {
    ForEachVector(count, [=](int64_t i, auto lanes) {
      const Vec w = lanes.Load(weights + i);
      Vec g = factor * lanes.Load(gradient + i);
      if (clips) g = ClampVec(g, low, high);
      if (states < 2 || !decoupled) g = hn::MulAdd(decay, w, g);
      Vec h = states > 0 ? lanes.Load(hs + i) : Zeros();
      Vec v = states > 1 ? lanes.Load(vs + i) : Zeros();
      lanes.Store(step(w, g, h, v), weights + i);
      if (states > 0) lanes.Store(h, hs + i);
      if (states > 1) lanes.Store(v, vs + i);
    });
  };
  const std::integral_constant<int, 0> stateless;
  const std::integral_constant<int, 1> with_h;
  const std::integral_constant<int, 2> with_h_and_v;

  const Vec rate = Splat(rate_);
  const Vec momentum = Splat(rule_.momentum);
  const Vec delta = Splat(rule_.delta);
  switch (rule_.kind) {
    case Kind::kSgd:
      if (hs == nullptr) {
        return update(stateless, [=](Vec w, Vec g, Vec&, Vec&) {
          return hn::NegMulAdd(rate, g, w);
        });
      }
      return update(with_h, [=](Vec w, Vec g, Vec& h, Vec&) {
        h = hn::NegMulAdd(rate, g, momentum * h);
        return w + h;
      });
    case Kind::kNesterov:
      return update(with_h, [=](Vec w, Vec g, Vec& h, Vec&) {
        h = hn::MulAdd(momentum, h, rate * g);
        return w - hn::MulAdd(momentum, h, rate * g);
      });
    case Kind::kAdaGrad:
      return update(with_h, [=](Vec w, Vec g, Vec& h, Vec&) {
        h = hn::MulAdd(g, g, h);
        return w - rate * g / hn::Sqrt(h + delta);
      });
    case Kind::kRmsProp:
      return update(with_h, [=, average = Average(rule_.rho)](Vec w, Vec g,
                                                              Vec& h, Vec&) {
        h = average(h, g * g);
        return w - rate * g / hn::Sqrt(h + delta);
      });
    case Kind::kAdaDelta:
      return update(with_h_and_v, [=, average = Average(rule_.rho)](
                                      Vec w, Vec g, Vec& h, Vec& v) {
        h = average(h, g * g);
        const Vec move = g * hn::Sqrt((v + delta) / (h + delta));
        v = average(v, move * move);
        return hn::NegMulAdd(rate, move, w);
      });
    case Kind::kAdamMax:
    case Kind::kAdam:
    case Kind::kAdamW:
      break;
  }
  const Average mean(rule_.beta1);
  const Average square(rule_.beta2);
  const Vec corrected_rate = Splat(rate_ * h_correction_);
  if (rule_.kind == Kind::kAdamMax) {
    return update(with_h_and_v, [=](Vec w, Vec g, Vec& h, Vec& v) {
      h = mean(h, g);
      v = hn::Max(square.keep * v, hn::Abs(g));
      return w - corrected_rate * h / (v + delta);
    });
  }
  const Vec v_correction = Splat(v_correction_);
  const Vec shrink = decoupled ? rate * decay : Zeros();
  update(with_h_and_v, [=](Vec w, Vec g, Vec& h, Vec& v) {
    h = mean(h, g);
    v = square(v, g * g);
    return w - hn::MulAdd(
                   shrink, w,
                   corrected_rate * h / (hn::Sqrt(v * v_correction) + delta));
  });
}

Kernel PrepareUpdate(const Update& op, CorePool& pool) {
  return {.run = [op, &pool](const Frame& frame) {
    const Updater updater(
        op.target, frame,
        op.squares
            ? ClipByNorm::Factor(*frame.Get<double>(op.squares), op.limit)
            : 1);
    ForEachRange(pool, {op.count, LightTaskFloats(op.count, pool)},
                 [&](Range range, int) {
                   updater.Apply(frame.Get(op.gradient) + range.begin,
                                 range.begin, range.size());
                 });
  }};
}

}  // namespace singa::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace singa::cpu {
SINGA_CPU_DISPATCH(Update)
}  // namespace singa::cpu
#endif
