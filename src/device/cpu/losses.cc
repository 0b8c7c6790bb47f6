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
        float likelihood =
            (1 - op.smoothing) *
            std::log(std::max(p[frame.Get<int32_t>(op.labels)[row]], FLT_MIN));
        if (op.smoothing > 0) {
          likelihood += op.smoothing / static_cast<float>(op.classes) *
                        SumOf(op.classes, [=](int64_t j, auto lanes) {
                          return hn::Log(Floats(), hn::Max(lanes.Load(p + j),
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
        const float at_label =
            op.scale * (p[label] - (1 - op.smoothing + uniform));
        const Vec scale = Splat(op.scale);
        ForEachVector(op.classes, [=](int64_t j, auto lanes) {
          lanes.Store(scale * (lanes.Load(p + j) - Splat(uniform)), dx + j);
        });
        dx[label] = at_label;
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
}  // namespace singa::cpu
#endif
