// GRUs and LSTMs: for each time step, one product for all gates and one kernel.

#include "device/cuda/blas.h"
#include "device/cuda/elementwise_kernels.h"
#include "device/cuda/operations.h"
#include "device/cuda/recurrence_kernels.h"

namespace singa::cuda {
namespace {

// The scratch memory of either direction.
class Workspace {
 public:
  explicit Workspace(const Sequences& s)
      : state_bytes_(PaddedBytes(s.samples * s.units * kFloatBytes)),
        products_bytes_(s.gates() * state_bytes_),
        weights_bytes_(
            PaddedBytes(s.gates() * s.units * s.units * kFloatBytes)) {}

  [[nodiscard]] int64_t bytes() const {
    return weights_bytes_ + products_bytes_ + 2 * state_bytes_;
  }

  // (gates * units, units).
  static float* Weights(const Frame& frame) { return At(frame, 0); }
  // (samples, gates * units).
  [[nodiscard]] float* Products(const Frame& frame) const {
    return At(frame, weights_bytes_);
  }
  // Two, each (samples, units).
  [[nodiscard]] float* State(const Frame& frame, int which) const {
    return At(frame, weights_bytes_ + products_bytes_ + which * state_bytes_);
  }

 private:
  static constexpr int64_t kFloatBytes = sizeof(float);

  static float* At(const Frame& frame, int64_t offset) {
    return reinterpret_cast<float*>(frame.scratch + offset);
  }

  int64_t state_bytes_;
  int64_t products_bytes_;
  int64_t weights_bytes_;
};

// Without `from`, it writes zeros. Without `to`, it does nothing.
void Copy(const float* from, int64_t count, float* to, Context& context) {
  if (to != nullptr) context.ForEach(count, MapKernel<>{from, to});
}

// Puts the gates' weights one below the other.
const float* StackWeights(const Sequences& s, const GateTensors& weights,
                          const Frame& frame, Context& context) {
  const int64_t count = s.units * s.units;
  float* const stacked = Workspace::Weights(frame);
  for (int gate = 0; gate < s.gates(); ++gate)
    Copy(frame.Get(weights[gate]), count, stacked + gate * count, context);
  return stacked;
}

}  // namespace

Kernel Prepare(const Recurrence& op, Context& context, Blas& blas) {
  blas.Open();
  const Workspace space(op.sequences);
  return {space.bytes(), [op, space, &context, &blas](const Frame& frame) {
            const Sequences& s = op.sequences;
            const int64_t count = s.samples * s.units;
            const float* weights = StackWeights(s, op.weights, frame, context);
            float* const products = space.Products(frame);
            float* const h = space.State(frame, 0);
            float* const memory = space.State(frame, 1);
            Copy(frame.Get(op.first.output), count, h, context);
            Copy(frame.Get(op.first.memory), count, memory, context);
            for (int64_t t = 0; t < s.steps; ++t) {
              blas.Multiply({s.samples,
                             s.units,
                             s.gates() * s.units,
                             {h},
                             {weights, true},
                             products});
              context.ForEach(
                  count, CellKernel{TraceStep(s, op.trace, frame, t), products,
                                    h, memory, frame.Get(op.out)});
            }
            Copy(h, count, frame.Get(op.last.output), context);
            Copy(memory, count, frame.Get(op.last.memory), context);
          }};
}

Kernel Prepare(const RecurrenceGradient& op, Context& context, Blas& blas) {
  blas.Open();
  const Workspace space(op.sequences);
  return {space.bytes(), [op, space, &context, &blas](const Frame& frame) {
            const Sequences& s = op.sequences;
            const int64_t count = s.samples * s.units;
            const float* weights = StackWeights(s, op.weights, frame, context);
            float* const of_products = space.Products(frame);
            float* const through_products = space.State(frame, 0);
            float* const direct = space.State(frame, 1);
            Copy(nullptr, count, through_products, context);
            Copy(nullptr, count, direct, context);
            for (int64_t t = s.steps - 1; t >= 0; --t) {
              context.ForEach(
                  count, CellGradientKernel{TraceStep(s, op.trace, frame, t),
                                            frame.Get(op.dy), through_products,
                                            direct, of_products});
              if (t == 0 && !op.out) return;
              blas.Multiply({s.samples,
                             s.gates() * s.units,
                             s.units,
                             {of_products},
                             {weights},
                             through_products});
            }
            MapKernel<> sum{through_products, frame.Get(op.out)};
            if (s.cell == Cell::kGru) sum.finish.addend = direct;
            context.ForEach(count, sum);
          }};
}

}  // namespace singa::cuda
