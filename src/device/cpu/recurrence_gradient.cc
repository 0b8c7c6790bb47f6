// A GRU or an LSTM, backward through time.

#include "device/cpu/kernels.h"
#include "device/cpu/prefetcher.h"
#include "device/cpu/tasks.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "device/cpu/recurrence_gradient.cc"
#include <hwy/foreach_target.h>

#include "device/cpu/step_matmul-inl.h"

HWY_BEFORE_NAMESPACE();
namespace singa::cpu::HWY_NAMESPACE {
namespace {

// Some units of one sample at one step.
struct Units {
  int64_t count;
  TraceAt trace;
  const float* dy;
  // The output's gradient from the next step's matmuls.
  const float* through_matmuls;
  // The gradient that passes to the step before through no matmul: in a GRU to
  // its output, in an LSTM to its memory.
  float* direct;
};

HWY_INLINE Vec SigmoidDerivative(Vec y) { return y * (Splat(1) - y); }
HWY_INLINE Vec TanhDerivative(Vec y) { return hn::NegMulAdd(y, y, Splat(1)); }

void GruStepBack(const Units& u) {
  ForEachVector(u.count, [u](int64_t j, auto lanes) {
    const auto at = [&](const float* values) { return lanes.Load(values + j); };
    const Vec z = at(u.trace.gates[0]);
    const Vec r = at(u.trace.gates[1]);
    const Vec c = at(u.trace.gates[2]);
    const Vec dh = at(u.dy) + at(u.through_matmuls) + at(u.direct);
    const Vec dc = dh * (Splat(1) - z) * TanhDerivative(c);
    lanes.Store(dh * (at(u.trace.previous) - c) * SigmoidDerivative(z),
                u.trace.gates[0] + j);
    lanes.Store(dc * at(u.trace.inner) * SigmoidDerivative(r),
                u.trace.gates[1] + j);
    lanes.Store(dc, u.trace.gates[2] + j);
    lanes.Store(dc * r, u.trace.inner + j);
    lanes.Store(dh * z, u.direct + j);
  });
}

void LstmStepBack(const Units& u) {
  ForEachVector(u.count, [u](int64_t j, auto lanes) {
    const auto at = [&](const float* values) { return lanes.Load(values + j); };
    const Vec i = at(u.trace.gates[0]);
    const Vec f = at(u.trace.gates[1]);
    const Vec g = at(u.trace.gates[2]);
    const Vec o = at(u.trace.gates[3]);
    const Vec before = at(u.trace.inner);
    const Vec tanh_memory = Tanh(hn::MulAdd(f, before, i * g));
    const Vec dh = at(u.dy) + at(u.through_matmuls);
    const Vec dmemory =
        hn::MulAdd(dh * o, TanhDerivative(tanh_memory), at(u.direct));
    lanes.Store(dmemory * g * SigmoidDerivative(i), u.trace.gates[0] + j);
    lanes.Store(dmemory * before * SigmoidDerivative(f), u.trace.gates[1] + j);
    lanes.Store(dmemory * i * TanhDerivative(g), u.trace.gates[2] + j);
    lanes.Store(dh * tanh_memory * SigmoidDerivative(o), u.trace.gates[3] + j);
    lanes.Store(dmemory * f, u.direct + j);
  });
}

class RecurrenceGradientKernel {
 public:
  RecurrenceGradientKernel(const RecurrenceGradient& op, CorePool& pool)
      : op_(op),
        s_(op.sequences),
        scratch_(pool),
        matmul_(s_, StepMatmul::Direction::kBackward, pool, scratch_),
        of_matmuls_(s_.samples, s_.gates() * s_.units, scratch_),
        direct_(scratch_.Shared(s_.samples * Skewed(s_.units))) {}

  [[nodiscard]] int64_t scratch_bytes() const { return scratch_.bytes(); }

  void Run(const Frame& frame) const {
    std::fill_n(direct_.At(frame), s_.samples * Skewed(s_.units), 0.0F);
    matmul_.PackWeights(frame, op_.weights);
    for (int64_t t = s_.steps - 1; t >= 0; --t)
      matmul_.ForEachTask(t,
                          [&](const StepTask& task) { Step(frame, task, t); });
    if (op_.out)
      matmul_.ForEachTask(1,
                          [&](const StepTask& task) { Finish(frame, task); });
  }

 private:
  [[nodiscard]] Rows Direct(const Frame& frame) const {
    return {direct_.At(frame), Skewed(s_.units)};
  }

  void Step(const Frame& frame, const StepTask& task, int64_t t) const {
    const float* dy = frame.Get(op_.dy);
    if (t + 1 == s_.steps) {
      matmul_.Clear(frame, task);
    } else {
      const Rows later = of_matmuls_.At(frame, t + 1);
      matmul_.Compute(frame, task, {later.data, later.stride},
                      TraceAt(op_.trace, frame, 0).With(dy), t);
    }
    const int64_t unit = task.units.begin;
    for (int64_t sample = task.samples.begin; sample < task.samples.end;
         ++sample) {
      const int64_t place = s_.Place(sample, t) + unit;
      (s_.cell == Cell::kGru ? GruStepBack : LstmStepBack)(
          {task.units.size(), TraceAt(op_.trace, frame, place), dy + place,
           matmul_.Sums(frame, task, sample), Direct(frame)[sample] + unit});
      for (int gate = 0; gate < s_.gates(); ++gate) {
        std::copy_n(frame.Get(op_.MatmulGradient(gate)) + place,
                    task.units.size(),
                    of_matmuls_.At(frame, t)[sample] + gate * s_.units + unit);
      }
    }
  }

  // The gradient of the first state.
  void Finish(const Frame& frame, const StepTask& task) const {
    const Rows first = of_matmuls_.At(frame, 0);
    matmul_.Compute(frame, task, {first.data, first.stride}, {}, 0);
    const Range units = task.units;
    for (int64_t sample = task.samples.begin; sample < task.samples.end;
         ++sample) {
      float* out = frame.Get(op_.out) + sample * s_.units + units.begin;
      std::copy_n(matmul_.Sums(frame, task, sample), units.size(), out);
      if (s_.cell == Cell::kGru)
        AddRows({Direct(frame)[sample] + units.begin}, 1, units.size(), out);
    }
  }

  RecurrenceGradient op_;
  Sequences s_;
  Scratch scratch_;
  StepMatmul matmul_;
  StepMatrix of_matmuls_;  // The gradients of all gates' h U'.
  Region<> direct_;
};

}  // namespace

Kernel PrepareRecurrenceGradient(const RecurrenceGradient& op, CorePool& pool) {
  return KernelOf(RecurrenceGradientKernel(op, pool));
}

}  // namespace singa::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace singa::cpu {
SINGA_CPU_DISPATCH(RecurrenceGradient)
}  // namespace singa::cpu
#endif
