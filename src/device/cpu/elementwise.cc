#include "device/cpu/kernels.h"
#include "device/cpu/tasks.h"
#include "tensor/draws.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "device/cpu/elementwise.cc"
#include <hwy/foreach_target.h>

#include "device/cpu/epilogue-inl.h"
#include "device/cpu/matrix-inl.h"

HWY_BEFORE_NAMESPACE();
namespace singa::cpu::HWY_NAMESPACE {
namespace {

// DropoutMask::Keeps for the indices first, first + stride, ...
HWY_INLINE hn::Mask<Floats> Kept(const DropoutMask& mask, int64_t first,
                                 int64_t stride) {
  const auto splat = [](auto value) {
    return hn::Set(Bits(), static_cast<uint32_t>(value));
  };
  auto bits = hn::Iota(Bits(), 0) * splat(stride) + splat(first + mask.offset);
  bits = hn::Xor(bits, hn::ShiftRight<16>(bits)) *
         splat(DropoutMask::kFirstFactor);
  bits = hn::Xor(hn::Xor(bits, hn::ShiftRight<15>(bits)), splat(mask.flip)) *
         splat(DropoutMask::kSecondFactor);
  const auto draw = hn::BitCast(Ints(), hn::ShiftRight<8>(bits));
  return hn::RebindMask(
      Floats(),
      hn::Gt(draw, hn::Set(Ints(), static_cast<int32_t>(mask.threshold) - 1)));
}

}  // namespace

Kernel PrepareMap(const Map& op, ThreadPool& pool) {
  return {.run = [op, &pool](const Frame& frame) {
    const Output output(op.out, op.epilogue, frame);
    ForEachPiece(pool, Pieces::OfFloats(op.count, 1), [&](Range range, int) {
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

Kernel PrepareDropout(const Dropout& op, ThreadPool& pool) {
  return {.run = [op, &pool](const Frame& frame) {
    const Output output(op.out, op.epilogue, frame);
    const int64_t sample = op.pixels * op.channels;
    ForEachPiece(
        pool, Pieces::OfFloats(op.batch, sample), [&](Range rows, int) {
          const Vec factor = Splat(1 / (1 - op.ratio));
          const int64_t pixels = op.pixels;
          for (int64_t row = rows.begin; row < rows.end; ++row) {
            const DropoutMask mask(op, frame.state.step, row);
            for (int64_t pixel = 0; pixel < pixels; ++pixel) {
              const float* x =
                  frame.Get(op.x) + row * sample + pixel * op.channels;
              float* out = output.data() + row * sample + pixel * op.channels;
              ForEachVector(op.channels, [=](int64_t c, auto lanes) {
                lanes.Store(
                    hn::IfThenElseZero(Kept(mask, c * pixels + pixel, pixels),
                                       factor) *
                        lanes.Load(x + c),
                    out + c);
              });
            }
            output.Finish(row * sample, sample);
          }
        });
  }};
}

Kernel PrepareSumRows(const SumRows& op, ThreadPool& pool) {
  return {.run = [op, &pool](const Frame& frame) {
    constexpr int64_t kTaskColumns = 512;
    ForEachPiece(pool, {op.columns, kTaskColumns}, [&](Range columns, int) {
      float* out = frame.Get(op.out) + columns.begin;
      std::fill_n(out, columns.size(), 0.0F);
      AddRows({frame.Get(op.x) + columns.begin, op.columns}, op.rows,
              columns.size(), out);
    });
  }};
}

}  // namespace singa::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace singa::cpu {
SINGA_CPU_DISPATCH(Map)
SINGA_CPU_DISPATCH(Dropout)
SINGA_CPU_DISPATCH(SumRows)
}  // namespace singa::cpu
#endif
