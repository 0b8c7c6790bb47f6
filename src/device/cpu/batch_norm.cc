// Batch norm streams over lines: runs of whole rows that are also whole
// vectors, against per-channel values repeated to the same length.

#include "ops/batch_norm.h"

#include <cmath>
#include <numeric>

#include "device/cpu/kernels.h"
#include "device/cpu/tasks.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "device/cpu/batch_norm.cc"
#include <hwy/foreach_target.h>

#include "device/cpu/epilogue-inl.h"

HWY_BEFORE_NAMESPACE();
namespace singa::cpu::HWY_NAMESPACE {
namespace {

// Both directions are out = slope * (x - mean) + offset [+ gain * dy] per
// channel.
class AffineKernel {
 public:
  struct Terms {
    double mean, slope, offset, gain;
  };

  AffineKernel(int64_t rows, int64_t channels, CorePool& pool)
      : count_(rows * channels),
        channels_(channels),
        line_(RoundUp(kHotFloats / 4, std::lcm(channels, kLanes))),
        pool_(pool),
        scratch_(pool),
        terms_(scratch_.Shared(4 * line_)) {}

  [[nodiscard]] int64_t scratch_bytes() const { return scratch_.bytes(); }

  template <typename TermsOfChannel>
  void Run(const Frame& frame, const float* x, const float* dy,
           const Output& output, const TermsOfChannel& terms_of) const {
    const int64_t line = line_;
    float* terms = terms_.At(frame);
    // A channel's terms cost a division and a root.
    constexpr int64_t kTaskChannels = 128;
    ForEachRange(pool_, {channels_, kTaskChannels}, [&](Range range, int) {
      for (int64_t c = range.begin; c < range.end; ++c) {
        const Terms t = terms_of(c);
        int64_t at = c;
        for (const double term : {t.mean, t.slope, t.offset, t.gain}) {
          for (const int64_t end = at + line; at < end; at += channels_)
            terms[at] = static_cast<float>(term);
        }
      }
    });
    ForEachRange(
        pool_, {count_, RoundUp(LightTaskFloats(count_, pool_), line)},
        [&](Range range, int) {
          for (int64_t first = range.begin; first < range.end; first += line) {
            const int64_t count = std::min(line, range.end - first);
            float* out = output.data() + first;
            ForEachVector(count, [=](int64_t j, auto lanes) {
              Vec y = hn::MulAdd(lanes.Load(x + first + j) - LoadVec(terms + j),
                                 LoadVec(terms + line + j),
                                 LoadVec(terms + 2 * line + j));
              if (dy != nullptr)
                y = hn::MulAdd(lanes.Load(dy + first + j),
                               LoadVec(terms + 3 * line + j), y);
              lanes.Store(y, out + j);
            });
            output.Finish(first, count);
          }
        });
  }

 private:
  int64_t count_;
  int64_t channels_;
  int64_t line_;
  CorePool& pool_;
  Scratch scratch_;
  Region<> terms_;
};

// Also records channel c's moments and moves its running statistics.
AffineKernel::Terms ForwardTerms(const BatchNorm& op, const Frame& frame,
                                 int64_t c) {
  float& running_mean = frame.Get(op.running_mean)[c];
  float& running_variance = frame.Get(op.running_variance)[c];
  double mean = running_mean;
  double variance = running_variance;
  if (const double* sums = frame.Get<double>(op.sums)) {
    const auto rows = static_cast<double>(op.total_rows);
    mean = sums[c] / rows;
    variance = std::max(sums[op.channels + c] / rows - mean * mean, 0.0);
    if (op.momentum != 0) {
      running_mean += static_cast<float>(op.momentum * (mean - running_mean));
      running_variance += static_cast<float>(
          op.momentum *
          (variance * rows / std::max(rows - 1, 1.0) - running_variance));
    }
  }
  const double inverse_std = 1 / std::sqrt(variance + op.epsilon);
  frame.Get(op.moments)[c] = static_cast<float>(mean);
  frame.Get(op.moments)[op.channels + c] = static_cast<float>(inverse_std);
  return {mean, frame.Get(op.scale)[c] * inverse_std, frame.Get(op.shift)[c],
          0};
}

AffineKernel::Terms BackwardTerms(const BatchNormGradient& op,
                                  const Frame& frame, int64_t c) {
  const double* sums = frame.Get<double>(op.sums);
  const double inverse_std = frame.Get(op.moments)[op.channels + c];
  const double gain = frame.Get(op.scale)[c] * inverse_std;
  const double per_row = -gain / static_cast<double>(op.total_rows);
  return {frame.Get(op.moments)[c],
          per_row * sums[op.channels + c] * inverse_std, per_row * sums[c],
          gain};
}

}  // namespace

Kernel PrepareBatchNorm(const BatchNorm& op, CorePool& pool) {
  const AffineKernel affine(op.rows, op.channels, pool);
  return {affine.scratch_bytes(), [op, affine](const Frame& frame) {
            affine.Run(frame, frame.Get(op.x), nullptr,
                       Output(op.out, op.epilogue, frame),
                       [&](int64_t c) { return ForwardTerms(op, frame, c); });
          }};
}

Kernel PrepareBatchNormGradient(const BatchNormGradient& op, CorePool& pool) {
  const AffineKernel affine(op.rows, op.channels, pool);
  return {affine.scratch_bytes(), [op, affine](const Frame& frame) {
            affine.Run(frame, frame.Get(op.x), frame.Get(op.dy),
                       Output(op.out, op.epilogue, frame),
                       [&](int64_t c) { return BackwardTerms(op, frame, c); });
          }};
}

}  // namespace singa::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace singa::cpu {
SINGA_CPU_DISPATCH(BatchNorm)
SINGA_CPU_DISPATCH(BatchNormGradient)
}  // namespace singa::cpu
#endif
