// The operations that add up rows or columns.

#include "device/cuda/loss_kernels.h"
#include "device/cuda/normalisation_kernels.h"
#include "device/cuda/operations.h"

namespace singa::cuda {
namespace {

// A kernel that adds make_term(frame) of each real row to `total`.
template <typename MakeTerm>
Kernel Metric(Context& context, int64_t rows, int64_t columns, Tensor total,
              MakeTerm make_term) {
  using Functor = MetricKernel<decltype(make_term(Frame{}))>;
  using Stage = typename Functor::Stage;
  // On a small batch, one block takes less time than a second launch would.
  const bool is_small = columns <= 32 && rows <= 2 * kMostBlockThreads;
  return {is_small ? 0 : rows * int64_t{sizeof(float)},
          [=, &context](const Frame& frame) {
            Functor kernel{make_term(frame),
                           is_small ? Stage::kWhole : Stage::kRows,
                           Narrow(rows),
                           context.Publish(frame.state),
                           reinterpret_cast<float*>(frame.scratch),
                           frame.Get<double>(total)};
            if (!is_small) {
              context.ForTeams(TeamGrid::OfRows(rows, columns), kernel);
              kernel.stage = Stage::kTotal;
            }
            context.ForTeams(TeamGrid::OfRows(1, rows), kernel);
          }};
}

template <int kWidth, bool kBackward>
Kernel SumsOf(const BatchNormSums& op, Context& context) {
  return SumColumns(
      context, op.rows, op.channels / kWidth, [op](const Frame& frame) {
        return BatchNormTerms<kWidth, kBackward>{
            {Extent(op.channels), frame.Get(op.x), frame.Get(op.moments)},
            frame.Get(op.dy),
            frame.Get<double>(op.sums),
            frame.Get(op.shift_gradient),
            frame.Get(op.scale_gradient)};
      });
}

}  // namespace

Kernel Prepare(const SumRows& op, Context& context) {
  return SumColumns(context, op.rows, op.columns, [op](const Frame& frame) {
    return MatrixTerms{Narrow(op.columns), frame.Get(op.x), frame.Get(op.out)};
  });
}

Kernel Prepare(const BatchNormSums& op, Context& context) {
  // With one tensor to read, packs save less than their larger sums cost.
  if (!op.dy) return SumsOf<1, false>(op, context);
  return op.channels % kWide == 0 ? SumsOf<kWide, true>(op, context)
                                  : SumsOf<1, true>(op, context);
}

Kernel Prepare(const Softmax& op, Context& context) {
  return {.run = [op, &context](const Frame& frame) {
    context.ForTeams(
        TeamGrid::OfRows(op.rows, op.columns),
        SoftmaxKernel{Narrow(op.columns), frame.Get(op.x), frame.Get(op.out)});
  }};
}

Kernel Prepare(const SoftmaxGradient& op, Context& context) {
  return {.run = [op, &context](const Frame& frame) {
    context.ForTeams(
        TeamGrid::OfRows(op.rows, op.columns),
        SoftmaxGradientKernel{Narrow(op.columns), frame.Get(op.y),
                              frame.Get(op.dy), frame.Get(op.out)});
  }};
}

Kernel Prepare(const CrossEntropy& op, Context& context) {
  return Metric(
      context, op.rows, op.classes, op.total, [op](const Frame& frame) {
        return CrossEntropyTerm{Narrow(op.classes), op.scale, Target(op, frame),
                                frame.Get(op.probabilities)};
      });
}

Kernel Prepare(const CountCorrect& op, Context& context) {
  return Metric(
      context, op.rows, op.classes, op.total, [op](const Frame& frame) {
        return CorrectTerm{Narrow(op.classes), op.top, frame.Get(op.scores),
                           frame.Get<int32_t>(op.labels)};
      });
}

Kernel Prepare(const SumSquares& op, Context& context) {
  return Metric(context, op.rows, op.columns, op.total,
                [op](const Frame& frame) {
                  return SquaresTerm{Narrow(op.columns), frame.Get(op.x)};
                });
}

Kernel Prepare(const PointwiseLoss& op, Context& context) {
  return Metric(context, op.loss.rows, op.loss.columns, op.total,
                [op](const Frame& frame) {
                  return PointwiseLossTerm{Narrow(op.loss.columns),
                                           BoundLoss(op.loss, frame)};
                });
}

}  // namespace singa::cuda
