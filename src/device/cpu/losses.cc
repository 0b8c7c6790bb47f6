#include <cfloat>
#include <cmath>
#include <numeric>

#include "device/cpu/kernels.h"
#include "device/cpu/tasks.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "device/cpu/losses.cc"
#include <hwy/foreach_target.h>
// Included once per target, so after the line above.
#include <hwy/contrib/math/math-inl.h>

#include "device/cpu/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace singa::cpu::HWY_NAMESPACE {
namespace {

// The sum of term(j, lanes) over [0, count).
template <typename Term>
HWY_INLINE float SumOf(int64_t count, const Term& term) {
  Vec sum = Zeros();
  ForEachVector(count, [&](int64_t j, auto lanes) {
    sum += lanes.Else(term(j, lanes), Zeros());
  });
  return SumLanes(sum);
}

// A kernel that adds term(frame, row) of the real rows to `total`, in order.
template <typename Term>
Kernel MetricKernel(int64_t rows, int64_t columns, Tensor total,
                    ThreadPool& pool, const Term& term) {
  Scratch scratch(pool);
  const auto terms = scratch.Shared(rows);
  const Kernel of_rows =
      RowKernel(rows, columns, pool, [=](const Frame& frame, int64_t row) {
        terms.At(frame)[row] = term(frame, row);
      });
  return {scratch.bytes(), [=](const Frame& frame) {
            of_rows.run(frame);
            *frame.Get<double>(total) += std::accumulate(
                terms.At(frame),
                terms.At(frame) + std::min(rows, frame.state.samples), 0.0);
          }};
}

// The weights of classes `j` and on. Without `weights` each is 1.
template <typename Lanes>
HWY_INLINE Vec WeightsAt(const float* weights, int64_t j, Lanes lanes) {
  return weights != nullptr ? lanes.Load(weights + j) : Splat(1);
}

// The operands of a LossFunction, from column `j` of a row on.
struct LossLanes {
  template <typename Lanes>
  HWY_INLINE LossLanes(const LossOperands& loss, const Frame& frame,
                       int64_t row, int64_t j, Lanes lanes)
      : x(lanes.Load(frame.Get(loss.x) + row * loss.columns + j)),
        t(lanes.Load(frame.Get(loss.targets) + row * loss.columns + j)),
        no(lanes.Load(frame.Get(loss.weights) + j)),
        yes(lanes.Load(frame.Get(loss.weights) + loss.columns + j)) {}

  [[nodiscard]] HWY_INLINE Vec Value(const LossFunction& function) const {
    if (function.kind == LossFunction::Kind::kSigmoid) {
      const Vec tail =
          hn::Log1p(Floats(), Exponential(hn::Neg(hn::Abs(x))).Value());
      return yes * t * (tail - hn::IfThenZeroElse(hn::Gt(x, Zeros()), x)) +
             no * (Splat(1) - t) *
                 (tail + hn::IfThenZeroElse(hn::Lt(x, Zeros()), x));
    }
    const Vec gap = hn::Abs(x - t);
    if (function.kind == LossFunction::Kind::kAbsolute) return gap;
    const Vec slope = ClampVec(gap, Zeros(), Splat(function.delta));
    return slope * (gap - Splat(0.5F) * slope);
  }

  [[nodiscard]] HWY_INLINE Vec Derivative(const LossFunction& function) const {
    if (function.kind == LossFunction::Kind::kSigmoid)
      return no * (Splat(1) - t) * Sigmoid(x) - yes * t * Sigmoid(hn::Neg(x));
    const Vec error = x - t;
    if (function.kind == LossFunction::Kind::kHuber)
      return ClampVec(error, Splat(-function.delta), Splat(function.delta));
    return hn::IfThenElse(hn::Gt(hn::Abs(error), Zeros()),
                          hn::CopySign(Splat(1), error), error);
  }

  Vec x, t, no, yes;
};

}  // namespace

Kernel PrepareSoftmax(const Softmax& op, ThreadPool& pool) {
  return RowKernel(
      op.rows, op.columns, pool, [op](const Frame& frame, int64_t row) {
        const float* x = frame.Get(op.x) + row * op.columns;
        float* y = frame.Get(op.out) + row * op.columns;
        Vec largest = Splat(x[0]);
        ForEachVector(op.columns, [&](int64_t j, auto lanes) {
          largest = hn::Max(largest, lanes.Else(lanes.Load(x + j), largest));
        });
        largest = hn::MaxOfLanes(Floats(), largest);
        const float sum = SumOf(op.columns, [=](int64_t j, auto lanes) {
          const Vec gap = lanes.Load(x + j) - largest;
          const Vec power =
              hn::IfThenZeroElse(hn::Lt(gap, Splat(-Exponential::kLimit)),
                                 Exponential(gap).Value());
          lanes.Store(power, y + j);
          return power;
        });
        const Vec factor = Splat(1 / sum);
        ForEachVector(op.columns, [=](int64_t j, auto lanes) {
          lanes.Store(factor * lanes.Load(y + j), y + j);
        });
      });
}

Kernel PrepareSoftmaxGradient(const SoftmaxGradient& op, ThreadPool& pool) {
  return RowKernel(
      op.rows, op.columns, pool, [op](const Frame& frame, int64_t row) {
        const float* y = frame.Get(op.y) + row * op.columns;
        const float* dy = frame.Get(op.dy) + row * op.columns;
        float* dx = frame.Get(op.out) + row * op.columns;
        const Vec mean = Splat(SumOf(op.columns, [=](int64_t j, auto lanes) {
          return lanes.Load(y + j) * lanes.Load(dy + j);
        }));
        ForEachVector(op.columns, [=](int64_t j, auto lanes) {
          lanes.Store(lanes.Load(y + j) * (lanes.Load(dy + j) - mean), dx + j);
        });
      });
}

Kernel PrepareCrossEntropy(const CrossEntropy& op, ThreadPool& pool) {
  return MetricKernel(
      op.rows, op.classes, op.total, pool,
      [op](const Frame& frame, int64_t row) {
        const float* p = frame.Get(op.probabilities) + row * op.classes;
        const float* weights = frame.Get(op.weights);
        const int32_t label = frame.Get<int32_t>(op.labels)[row];
        float likelihood = (1 - op.smoothing) *
                           (op.weights ? weights[label] : 1) *
                           std::log(std::max(p[label], FLT_MIN));
        if (op.smoothing > 0) {
          likelihood += op.smoothing / static_cast<float>(op.classes) *
                        SumOf(op.classes, [=](int64_t j, auto lanes) {
                          return WeightsAt(weights, j, lanes) *
                                 hn::Log(Floats(), hn::Max(lanes.Load(p + j),
                                                           Splat(FLT_MIN)));
                        });
        }
        return -op.scale * likelihood;
      });
}

Kernel PrepareCountCorrect(const CountCorrect& op, ThreadPool& pool) {
  return MetricKernel(
      op.rows, op.classes, op.total, pool,
      [op](const Frame& frame, int64_t row) {
        const float* scores = frame.Get(op.scores) + row * op.classes;
        const int64_t label = frame.Get<int32_t>(op.labels)[row];
        const Vec own = Splat(scores[label]);
        // Counting those not ahead makes a NaN score wrong rather than right.
        int64_t not_ahead = 0;
        const auto count = [&](auto lanes, auto mask) {
          not_ahead += hn::CountTrue(Floats(), hn::And(lanes.Mask(), mask));
        };
        ForEachVector(label + 1, [&](int64_t j, auto lanes) {
          count(lanes, hn::Le(lanes.Load(scores + j), own));
        });
        ForEachVector(op.classes - label - 1, [&](int64_t j, auto lanes) {
          count(lanes, hn::Lt(lanes.Load(scores + label + 1 + j), own));
        });
        return op.classes - not_ahead < op.top ? 1.0F : 0.0F;
      });
}

Kernel PrepareSumSquares(const SumSquares& op, ThreadPool& pool) {
  return MetricKernel(op.rows, op.columns, op.total, pool,
                      [op](const Frame& frame, int64_t row) {
                        const float* x = frame.Get(op.x) + row * op.columns;
                        return SumOf(op.columns, [=](int64_t j, auto lanes) {
                          return lanes.Load(x + j) * lanes.Load(x + j);
                        });
                      });
}

Kernel PrepareCrossEntropyGradient(const CrossEntropyGradient& op,
                                   ThreadPool& pool) {
  return RowKernel(
      op.rows, op.classes, pool, [op](const Frame& frame, int64_t row) {
        const float* p = frame.Get(op.probabilities) + row * op.classes;
        float* dx = frame.Get(op.out) + row * op.classes;
        const int64_t label = frame.Get<int32_t>(op.labels)[row];
        const float uniform = op.smoothing / static_cast<float>(op.classes);
        const float* weights = frame.Get(op.weights);
        const float own = op.weights ? weights[label] : 1;
        const float mass = op.weights ? (1 - op.smoothing) * own +
                                            op.smoothing * op.mean_weight
                                      : 1;
        const float at_label =
            op.scale * (p[label] * mass - own * (1 - op.smoothing + uniform));
        const Vec scale = Splat(op.scale);
        ForEachVector(op.classes, [=](int64_t j, auto lanes) {
          lanes.Store(scale * (lanes.Load(p + j) * Splat(mass) -
                               WeightsAt(weights, j, lanes) * Splat(uniform)),
                      dx + j);
        });
        dx[label] = at_label;
      });
}

Kernel PreparePointwiseLoss(const PointwiseLoss& op, ThreadPool& pool) {
  const LossOperands& loss = op.loss;
  return MetricKernel(loss.rows, loss.columns, op.total, pool,
                      [loss](const Frame& frame, int64_t row) {
                        return loss.scale *
                               SumOf(loss.columns, [&](int64_t j, auto lanes) {
                                 return LossLanes(loss, frame, row, j, lanes)
                                     .Value(loss.function);
                               });
                      });
}

Kernel PreparePointwiseLossGradient(const PointwiseLossGradient& op,
                                    ThreadPool& pool) {
  return RowKernel(op.loss.rows, op.loss.columns, pool,
                   [op](const Frame& frame, int64_t row) {
                     const LossOperands& loss = op.loss;
                     float* dx = frame.Get(op.out) + row * loss.columns;
                     ForEachVector(loss.columns, [&](int64_t j, auto lanes) {
                       const LossLanes own(loss, frame, row, j, lanes);
                       lanes.Store(
                           Splat(loss.scale) * own.Derivative(loss.function),
                           dx + j);
                     });
                   });
}

}  // namespace singa::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace singa::cpu {
SINGA_CPU_DISPATCH(Softmax)
SINGA_CPU_DISPATCH(SoftmaxGradient)
SINGA_CPU_DISPATCH(CrossEntropy)
SINGA_CPU_DISPATCH(CountCorrect)
SINGA_CPU_DISPATCH(SumSquares)
SINGA_CPU_DISPATCH(CrossEntropyGradient)
SINGA_CPU_DISPATCH(PointwiseLoss)
SINGA_CPU_DISPATCH(PointwiseLossGradient)
}  // namespace singa::cpu
#endif
