#include <algorithm>
#include <cmath>

#include "device/reference/operations.h"

namespace singa::reference {
namespace {

// The sum of term(j) over the channels of the window around value `i`.
double WindowSum(const LrnWindow& w, int64_t i, auto&& term) {
  const int64_t pixel = i - i % w.channels;
  const int64_t end = std::min(i + w.size / 2 + 1, pixel + w.channels);
  double sum = 0;
  for (int64_t j = std::max(i - w.size / 2, pixel); j < end; ++j)
    sum += term(j);
  return sum;
}

double Norm(const LrnWindow& w, const float* x, int64_t i) {
  return w.k + w.alpha * WindowSum(w, i, [&](int64_t j) {
                 return x[j] * x[j];
               }) / static_cast<double>(w.size);
}

double Standardised(const float* x, const float* moments, int64_t channels,
                    int64_t i) {
  return (static_cast<double>(x[i]) - moments[i % channels]) *
         moments[channels + i % channels];
}

}  // namespace

void Run(const Lrn& op, const Frame& frame) {
  const LrnWindow& w = op.window;
  const float* x = frame.Get(op.x);
  for (int64_t i = 0; i < w.pixels * w.channels; ++i) {
    frame.Get(op.out)[i] =
        static_cast<float>(x[i] * std::pow(Norm(w, x, i), -w.beta));
  }
  Finish(op.epilogue, op.out, w.pixels * w.channels, frame);
}

void Run(const LrnGradient& op, const Frame& frame) {
  const LrnWindow& w = op.window;
  const float* x = frame.Get(op.x);
  const float* dy = frame.Get(op.dy);
  for (int64_t i = 0; i < w.pixels * w.channels; ++i) {
    const double through_norms = WindowSum(w, i, [&](int64_t j) {
      return dy[j] * x[j] * std::pow(Norm(w, x, j), -w.beta - 1);
    });
    frame.Get(op.out)[i] =
        static_cast<float>(dy[i] * std::pow(Norm(w, x, i), -w.beta) -
                           2 * w.alpha * w.beta * x[i] * through_norms /
                               static_cast<double>(w.size));
  }
  Finish(op.epilogue, op.out, w.pixels * w.channels, frame);
}

void Run(const BatchNormSums& op, const Frame& frame) {
  const float* x = frame.Get(op.x);
  auto* sums = frame.Get<double>(op.sums);
  std::fill_n(sums, 2 * op.channels, 0.0);
  for (int64_t i = 0; i < op.rows * op.channels; ++i) {
    const double term = op.dy ? frame.Get(op.dy)[i] : x[i];
    sums[i % op.channels] += term;
    sums[op.channels + i % op.channels] +=
        term *
        (op.dy ? Standardised(x, frame.Get(op.moments), op.channels, i) : x[i]);
  }
  for (int64_t c = 0; op.dy && c < op.channels; ++c) {
    frame.Get(op.shift_gradient)[c] = static_cast<float>(sums[c]);
    frame.Get(op.scale_gradient)[c] = static_cast<float>(sums[op.channels + c]);
  }
}

void Run(const BatchNorm& op, const Frame& frame) {
  const auto rows = static_cast<double>(op.total_rows);
  float* moments = frame.Get(op.moments);
  for (int64_t c = 0; c < op.channels; ++c) {
    float& running_mean = frame.Get(op.running_mean)[c];
    float& running_variance = frame.Get(op.running_variance)[c];
    double mean = running_mean;
    double variance = running_variance;
    if (op.sums) {
      mean = frame.Get<double>(op.sums)[c] / rows;
      variance = std::max(
          frame.Get<double>(op.sums)[op.channels + c] / rows - mean * mean,
          0.0);
      const double unbiased = variance * rows / std::max(rows - 1, 1.0);
      running_mean = static_cast<float>(
          std::lerp<double>(running_mean, mean, kBatchNormMomentum));
      running_variance = static_cast<float>(
          std::lerp<double>(running_variance, unbiased, kBatchNormMomentum));
    }
    moments[c] = static_cast<float>(mean);
    moments[op.channels + c] =
        static_cast<float>(1 / std::sqrt(variance + kBatchNormEpsilon));
  }
  for (int64_t i = 0; i < op.rows * op.channels; ++i) {
    const int64_t c = i % op.channels;
    frame.Get(op.out)[i] = static_cast<float>(
        frame.Get(op.scale)[c] *
            Standardised(frame.Get(op.x), moments, op.channels, i) +
        frame.Get(op.shift)[c]);
  }
  Finish(op.epilogue, op.out, op.rows * op.channels, frame);
}

void Run(const BatchNormGradient& op, const Frame& frame) {
  const float* moments = frame.Get(op.moments);
  const double* sums = frame.Get<double>(op.sums);
  for (int64_t i = 0; i < op.rows * op.channels; ++i) {
    const int64_t c = i % op.channels;
    const double through_statistics =
        sums[c] + sums[op.channels + c] *
                      Standardised(frame.Get(op.x), moments, op.channels, i);
    frame.Get(op.out)[i] = static_cast<float>(
        frame.Get(op.scale)[c] * moments[op.channels + c] *
        (frame.Get(op.dy)[i] -
         through_statistics / static_cast<double>(op.total_rows)));
  }
  Finish(op.epilogue, op.out, op.rows * op.channels, frame);
}

}  // namespace singa::reference
