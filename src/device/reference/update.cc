#include <algorithm>
#include <cmath>

#include "device/reference/operations.h"

namespace singa::reference {
namespace {

using Kind = UpdateRule::Kind;

// Moves the state and returns what to subtract from the weight.
double Descent(const UpdateRule& rule, double rate, double updates, double g,
               double& h, double& v) {
  const auto average = [](double& state, double decay, double term) {
    state = decay * state + (1 - decay) * term;
  };
  const auto unbiased = [&](double state, double decay) {
    return state / (1 - std::pow(decay, updates));
  };
  switch (rule.kind) {
    case Kind::kSgd:
      h = rule.momentum * h - rate * g;
      return -h;
    case Kind::kNesterov:
      h = rule.momentum * h + rate * g;
      return rule.momentum * h + rate * g;
    case Kind::kAdaGrad:
      h += g * g;
      return rate * g / std::sqrt(h + rule.delta);
    case Kind::kRmsProp:
      average(h, rule.rho, g * g);
      return rate * g / std::sqrt(h + rule.delta);
    case Kind::kAdaDelta: {
      average(h, rule.rho, g * g);
      const double move =
          g * std::sqrt(v + rule.delta) / std::sqrt(h + rule.delta);
      average(v, rule.rho, move * move);
      return rate * move;
    }
    case Kind::kAdamMax:
      average(h, rule.beta1, g);
      v = std::max(rule.beta2 * v, std::abs(g));
      return rate * unbiased(h, rule.beta1) / (v + rule.delta);
    default:
      average(h, rule.beta1, g);
      average(v, rule.beta2, g * g);
      return rate * unbiased(h, rule.beta1) /
             (std::sqrt(unbiased(v, rule.beta2)) + rule.delta);
  }
}

}  // namespace

void ApplyUpdate(const UpdateTarget& target, const float* gradient,
                 int64_t count, const Frame& frame) {
  const UpdateRule& rule = target.rule;
  const double rate = frame.state.learning_rate * target.rate_scale;
  for (int64_t i = 0; i < count; ++i) {
    double weight = frame.Get(target.weights)[i];
    double h = target.h ? frame.Get(target.h)[i] : 0;
    double v = target.v ? frame.Get(target.v)[i] : 0;
    double g = gradient[i];
    if (rule.clip_high > rule.clip_low)
      g = std::clamp<double>(g, rule.clip_low, rule.clip_high);
    if (rule.kind == Kind::kAdamW) {
      weight -= rate * rule.weight_decay * weight;
    } else {
      g += rule.weight_decay * weight;
    }
    weight -=
        Descent(rule, rate, static_cast<double>(frame.state.updates), g, h, v);
    frame.Get(target.weights)[i] = static_cast<float>(weight);
    if (target.h) frame.Get(target.h)[i] = static_cast<float>(h);
    if (target.v) frame.Get(target.v)[i] = static_cast<float>(v);
  }
}

void Run(const Update& op, const Frame& frame) {
  ApplyUpdate(op.target, frame.Get(op.gradient), op.count, frame);
}

}  // namespace singa::reference
