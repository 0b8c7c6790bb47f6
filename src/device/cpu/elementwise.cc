#include "ops/elementwise.h"

#include "device/cpu/kernels.h"
#include "device/cpu/tasks.h"
#include "ops/clip_by_norm.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "device/cpu/elementwise.cc"
#include <hwy/foreach_target.h>

#include "device/cpu/bfloat16-inl.h"
#include "device/cpu/epilogue-inl.h"

HWY_BEFORE_NAMESPACE();
namespace singa::cpu::HWY_NAMESPACE {
namespace {

// A plain copy to or from bfloat16, which is all that a CPU's plan asks for.
Kernel ConversionKernel(const Elementwise& op, CorePool& pool) {
  return {.run = [op, &pool](const Frame& frame) {
    ForEachRange(pool, Ranges::OfFloats(op.count, 1), [&](Range range, int) {
      if (op.out.is_bfloat16()) {
        return Narrow(frame.Get(op.x) + range.begin, range.size(),
                      frame.Get<uint16_t>(op.out) + range.begin);
      }
      const uint16_t* from = frame.Get<uint16_t>(op.x) + range.begin;
      float* to = frame.Get(op.out) + range.begin;
      ForEachVector(range.size(), [=](int64_t i, auto lanes) {
        lanes.Store(LoadWeights(from + i), to + i);
      });
    });
  }};
}

}  // namespace

Kernel PrepareElementwise(const Elementwise& op, CorePool& pool) {
  if (op.x.is_bfloat16() || op.out.is_bfloat16())
    return ConversionKernel(op, pool);
  return {.run = [op, &pool](const Frame& frame) {
    const Output output(op.out, op.epilogue, frame);
    ForEachRange(pool, Ranges::OfFloats(op.count, 1), [&](Range range, int) {
      float* out = output.data() + range.begin;
      const float* values = op.x ? frame.Get(op.x) + range.begin : out;
      if (!op.x) {
        std::fill_n(out, range.size(), 0.0F);
      } else if (op.scale != 1) {
        const Vec scale = Splat(op.scale);
        ForEachVector(range.size(), [=](int64_t i, auto lanes) {
          lanes.Store(scale * lanes.Load(values + i), out + i);
        });
        values = out;
      }
      output.Store(values, range.begin, range.size());
    });
  }};
}

Kernel PrepareClipByNorm(const ClipByNorm& op, CorePool& pool) {
  return {.run = [op, &pool](const Frame& frame) {
    const float factor =
        ClipByNorm::Factor(*frame.Get<double>(op.squares), op.limit);
    PrepareElementwise({op.count, op.x, op.out, {}, factor}, pool).run(frame);
  }};
}

}  // namespace singa::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace singa::cpu {
SINGA_CPU_DISPATCH(Elementwise)
SINGA_CPU_DISPATCH(ClipByNorm)
}  // namespace singa::cpu
#endif
