// A GRU or an LSTM, forward through time.

#include "device/cpu/kernels.h"
#include "device/cpu/prefetcher.h"
#include "device/cpu/tasks.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "device/cpu/recurrence.cc"
#include <hwy/foreach_target.h>

#include "device/cpu/step_matmul-inl.h"

HWY_BEFORE_NAMESPACE();
namespace singa::cpu::HWY_NAMESPACE {
namespace {

// Some units of one sample at one step.
struct Units {
  int64_t count;
  TraceAt trace;
  std::array<const float*, kMostGates> matmuls;  // Each gate's h U'.
  const float* h;
  float* memory;
  float* output;
};

void GruStep(const Units& u) {
  ForEachVector(u.count, [u](int64_t j, auto lanes) {
    const auto x = [&](int gate) {
      return lanes.Load(u.trace.gates[gate] + j);
    };
    const auto matmul = [&](int gate) {
      return lanes.Load(u.matmuls[gate] + j);
    };
    const Vec z = Sigmoid(x(0) + matmul(0));
    const Vec r = Sigmoid(x(1) + matmul(1));
    const Vec c = Tanh(hn::MulAdd(r, matmul(2), x(2)));
    lanes.Store(z, u.trace.gates[0] + j);
    lanes.Store(r, u.trace.gates[1] + j);
    lanes.Store(c, u.trace.gates[2] + j);
    lanes.Store(matmul(2), u.trace.inner + j);
    lanes.Store(hn::MulAdd(z, lanes.Load(u.h + j), (Splat(1) - z) * c),
                u.output + j);
  });
}

void LstmStep(const Units& u) {
  ForEachVector(u.count, [u](int64_t j, auto lanes) {
    const auto sum = [&](int gate) {
      return lanes.Load(u.trace.gates[gate] + j) +
             lanes.Load(u.matmuls[gate] + j);
    };
    const Vec i = Sigmoid(sum(0));
    const Vec f = Sigmoid(sum(1));
    const Vec g = Tanh(sum(2));
    const Vec o = Sigmoid(sum(3));
    const Vec before = lanes.Load(u.memory + j);
    const Vec memory = hn::MulAdd(f, before, i * g);
    lanes.Store(i, u.trace.gates[0] + j);
    lanes.Store(f, u.trace.gates[1] + j);
    lanes.Store(g, u.trace.gates[2] + j);
    lanes.Store(o, u.trace.gates[3] + j);
    lanes.Store(before, u.trace.inner + j);
    lanes.Store(memory, u.memory + j);
    lanes.Store(o * Tanh(memory), u.output + j);
  });
}

class RecurrenceKernel {
 public:
  RecurrenceKernel(const Recurrence& op, CorePool& pool)
      : op_(op),
        s_(op.sequences),
        scratch_(pool),
        matmul_(s_, StepMatmul::Direction::kForward, pool, scratch_),
        h_(s_.samples, s_.units, scratch_),
        memory_(scratch_.Shared(s_.samples * Skewed(s_.units))) {}

  [[nodiscard]] int64_t scratch_bytes() const { return scratch_.bytes(); }

  void Run(const Frame& frame) const {
    Read(frame.Get(op_.first.output), h_.At(frame, 0));
    Read(frame.Get(op_.first.memory), Memory(frame));
    matmul_.PackWeights(frame, op_.weights);
    for (int64_t t = 0; t < s_.steps; ++t)
      matmul_.ForEachTask(t,
                          [&](const StepTask& task) { Step(frame, task, t); });
    Write(h_.At(frame, s_.steps), frame.Get(op_.last.output));
    Write(Memory(frame), frame.Get(op_.last.memory));
  }

 private:
  [[nodiscard]] Rows Memory(const Frame& frame) const {
    return {memory_.At(frame), Skewed(s_.units)};
  }

  void Read(const float* state, Rows to) const {
    for (int64_t sample = 0; sample < s_.samples; ++sample) {
      if (state == nullptr) {
        std::fill_n(to[sample], s_.units, 0.0F);
      } else {
        std::copy_n(state + sample * s_.units, s_.units, to[sample]);
      }
    }
  }

  void Write(Rows from, float* state) const {
    for (int64_t sample = 0; state != nullptr && sample < s_.samples; ++sample)
      std::copy_n(from[sample], s_.units, state + sample * s_.units);
  }

  void Step(const Frame& frame, const StepTask& task, int64_t t) const {
    const Rows h = h_.At(frame, t);
    float* out = frame.Get(op_.out);
    if (t == 0 && !op_.first.output) {
      matmul_.Clear(frame, task);
    } else {
      matmul_.Compute(frame, task, {h.data, h.stride},
                      TraceAt(op_.trace, frame, 0).With(out), t);
    }
    const int64_t unit = task.units.begin;
    for (int64_t sample = task.samples.begin; sample < task.samples.end;
         ++sample) {
      const int64_t place = s_.Place(sample, t) + unit;
      Units units{.count = task.units.size(),
                  .trace = TraceAt(op_.trace, frame, place),
                  .matmuls = {},
                  .h = h[sample] + unit,
                  .memory = Memory(frame)[sample] + unit,
                  .output = h_.At(frame, t + 1)[sample] + unit};
      for (int gate = 0; gate < s_.gates(); ++gate)
        units.matmuls[gate] = matmul_.Sums(frame, task, sample, gate);
      (s_.cell == Cell::kGru ? GruStep : LstmStep)(units);
      std::copy_n(units.h, units.count, units.trace.previous);
      std::copy_n(units.output, units.count, out + place);
    }
  }

  Recurrence op_;
  Sequences s_;
  Scratch scratch_;
  StepMatmul matmul_;
  StepMatrix h_;
  Region<> memory_;
};

}  // namespace

Kernel PrepareRecurrence(const Recurrence& op, CorePool& pool) {
  return KernelOf(RecurrenceKernel(op, pool));
}

}  // namespace singa::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace singa::cpu {
SINGA_CPU_DISPATCH(Recurrence)
}  // namespace singa::cpu
#endif
