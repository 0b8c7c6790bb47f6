// Softmax, losses and metrics. The items of teams are rows.

#ifndef SINGA_DEVICE_CUDA_LOSS_KERNELS_H_
#define SINGA_DEVICE_CUDA_LOSS_KERNELS_H_

#include <algorithm>
#include <cfloat>
#include <cmath>
#include <cstdint>

#include "device/cuda/team.h"
#include "tensor/pointwise_loss.h"
#include "tensor/tensor.h"

namespace singa::cuda {

SINGA_HOST_DEVICE inline Range RowOf(const Assignment& team, int columns) {
  return {team.item * columns, (team.item + 1) * columns};
}

struct SoftmaxKernel {
  template <typename Team>
  SINGA_HOST_DEVICE void operator()(const Team& team) const {
    const Range row = RowOf(team, columns);
    const float largest = team.Max(row, [&](int i) { return x[i]; });
    const auto power = [&](int i) { return expf(x[i] - largest); };
    const float sum = team.Sum(row, power);
    team.Each(row, [&](int i) { out[i] = power(i) / sum; });
  }

  int columns;
  const float* x;
  float* out;
};

struct SoftmaxGradientKernel {
  template <typename Team>
  SINGA_HOST_DEVICE void operator()(const Team& team) const {
    const Range row = RowOf(team, columns);
    const float mean = team.Sum(row, [&](int i) { return y[i] * dy[i]; });
    team.Each(row, [&](int i) { out[i] = y[i] * (dy[i] - mean); });
  }

  int columns;
  const float* y;
  const float* dy;
  float* out;
};

// The distribution that cross-entropy aims for, times any class weights.
struct Target {
  // `op` is a CrossEntropy or its gradient.
  template <typename Op>
  Target(const Op& op, const Frame& frame)
      : labels(frame.Get<int32_t>(op.labels)),
        weights(frame.Get(op.weights)),
        other(op.smoothing / static_cast<float>(op.classes)),
        labelled(1 - op.smoothing + other) {}

  [[nodiscard]] SINGA_HOST_DEVICE float At(int row, int column) const {
    return (weights != nullptr ? weights[column] : 1) *
           (labels[row] == column ? labelled : other);
  }

  const int32_t* labels;
  const float* weights;
  float other;
  float labelled;
};

struct CrossEntropyGradientKernel {
  SINGA_HOST_DEVICE void operator()(int i) const {
    const auto [row, column] = classes.Divide(i);
    const float mass =
        target.weights != nullptr
            ? (1 - smoothing) * target.weights[target.labels[row]] +
                  smoothing * mean_weight
            : 1;
    out[i] = scale * (probabilities[i] * mass - target.At(row, column));
  }

  Extent classes;
  float scale, smoothing, mean_weight;
  Target target;
  const float* probabilities;
  float* out;
};

// The operands of a PointwiseLoss or its gradient, in device memory.
struct BoundLoss {
  BoundLoss(const LossOperands& loss, const Frame& frame)
      : function(loss.function),
        scale(loss.scale),
        x(frame.Get(loss.x)),
        targets(frame.Get(loss.targets)),
        no(frame.Get(loss.weights)),
        yes(no + loss.columns) {}

  LossFunction function;
  float scale;
  const float* x;
  const float* targets;
  const float* no;
  const float* yes;
};

struct PointwiseLossGradientKernel {
  SINGA_HOST_DEVICE void operator()(int i) const {
    const auto [row, column] = columns.Divide(i);
    out[i] = loss.scale * loss.function.Derivative(loss.x[i], loss.targets[i],
                                                   loss.no[column],
                                                   loss.yes[column]);
  }

  Extent columns;
  BoundLoss loss;
  float* out;
};

// Adds term(team), for each real row, to `total`.
template <typename Term>
struct MetricKernel {
  enum class Stage {
    kWhole,  // One team, in which each lane takes whole rows.
    kRows,   // A team for each row fills `of_row`,
    kTotal   // and then one team adds that up.
  };

  template <typename Team>
  SINGA_HOST_DEVICE void operator()(const Team& team) const {
    const Range real{
        0, static_cast<int>(std::clamp<int64_t>(state->samples, 0, rows))};
    if (stage == Stage::kRows) {
      if (team.item >= real.end) return;
      const float value = term(team);
      if (team.leads()) of_row[team.item] = value;
      return;
    }
    const double sum = team.Sum(real, [&](int row) -> double {
      return stage == Stage::kTotal ? of_row[row] : term(SoloTeam{{row}});
    });
    if (team.leads()) *total += sum;
  }

  Term term;
  Stage stage;
  int rows;
  const StepState* state;
  float* of_row;
  double* total;
};

struct CrossEntropyTerm {
  template <typename Team>
  SINGA_HOST_DEVICE float operator()(const Team& team) const {
    const float* p = probabilities + team.item * classes;
    // Every class takes part, so that a NaN anywhere reaches the loss.
    return -scale * team.Sum({0, classes}, [&](int j) {
      return target.At(team.item, j) * logf(p[j] < FLT_MIN ? FLT_MIN : p[j]);
    });
  }

  int classes;
  float scale;
  Target target;
  const float* probabilities;
};

struct CorrectTerm {
  template <typename Team>
  SINGA_HOST_DEVICE float operator()(const Team& team) const {
    const float* row = scores + team.item * classes;
    const int label = labels[team.item];
    const float own = row[label];
    const int not_better = team.Sum({0, classes}, [&](int j) {
      return (j <= label ? row[j] <= own : row[j] < own) ? 1 : 0;
    });
    return classes - not_better < top ? 1 : 0;
  }

  int classes;
  int64_t top;
  const float* scores;
  const int32_t* labels;
};

struct SquaresTerm {
  template <typename Team>
  SINGA_HOST_DEVICE float operator()(const Team& team) const {
    return team.Sum(RowOf(team, columns), [&](int i) { return x[i] * x[i]; });
  }

  int columns;
  const float* x;
};

struct PointwiseLossTerm {
  template <typename Team>
  SINGA_HOST_DEVICE float operator()(const Team& team) const {
    const int first = team.item * columns;
    return loss.scale * team.Sum({0, columns}, [&](int j) {
      return loss.function.Value(loss.x[first + j], loss.targets[first + j],
                                 loss.no[j], loss.yes[j]);
    });
  }

  int columns;
  BoundLoss loss;
};

}  // namespace singa::cuda

#endif  // SINGA_DEVICE_CUDA_LOSS_KERNELS_H_
