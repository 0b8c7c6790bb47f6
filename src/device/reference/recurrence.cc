#include <algorithm>
#include <array>
#include <cmath>
#include <vector>

#include "device/reference/blas.h"
#include "device/reference/operations.h"

namespace singa::reference {
namespace {

using Matrix = std::vector<float>;  // (samples, units).
using GateValues = std::array<float, kMostGates>;

float Sigmoid(float x) { return Activation::Sigmoid().Apply(x); }

// One unit's values in a CellTrace.
struct Unit {
  static Unit Load(const CellTrace& trace, const Frame& frame, int64_t place) {
    Unit unit{
        {}, frame.Get(trace.previous)[place], frame.Get(trace.inner)[place]};
    for (int g = 0; g < kMostGates && trace.gates[g]; ++g)
      unit.gates[g] = frame.Get(trace.gates[g])[place];
    return unit;
  }

  void Store(const CellTrace& trace, const Frame& frame, int64_t place) const {
    for (int g = 0; g < kMostGates && trace.gates[g]; ++g)
      frame.Get(trace.gates[g])[place] = gates[g];
    frame.Get(trace.previous)[place] = previous;
    frame.Get(trace.inner)[place] = inner;
  }

  GateValues gates;
  float previous;
  float inner;
};

// `matmuls` are the gates' h U'.
Unit GruStep(const GateValues& x, const GateValues& matmuls, float& h) {
  const float z = Sigmoid(x[0] + matmuls[0]);
  const float r = Sigmoid(x[1] + matmuls[1]);
  const float c = std::tanh(x[2] + r * matmuls[2]);
  const Unit unit{{z, r, c}, h, matmuls[2]};
  h = z * h + (1 - z) * c;
  return unit;
}

Unit LstmStep(const GateValues& x, const GateValues& matmuls, float& h,
              float& memory) {
  const float i = Sigmoid(x[0] + matmuls[0]);
  const float f = Sigmoid(x[1] + matmuls[1]);
  const float g = std::tanh(x[2] + matmuls[2]);
  const float o = Sigmoid(x[3] + matmuls[3]);
  const Unit unit{{i, f, g, o}, h, memory};
  memory = f * memory + i * g;
  h = o * std::tanh(memory);
  return unit;
}

// GruStepBack and LstmStepBack take the gradients of the state after a step,
// and leave those of the state before it, less what flows through the matmuls.
Unit GruStepBack(const Unit& unit, float& dh) {
  const auto [z, r, c, unused] = unit.gates;
  const float dz = dh * (unit.previous - c) * z * (1 - z);
  const float dc = dh * (1 - z) * (1 - c * c);
  const float dr = dc * unit.inner * r * (1 - r);
  dh *= z;
  return {{dz, dr, dc}, unit.previous, dc * r};
}

Unit LstmStepBack(const Unit& unit, float& dh, float& dmemory) {
  const auto [i, f, g, o] = unit.gates;
  const float tanh_memory = std::tanh(f * unit.inner + i * g);
  dmemory += dh * o * (1 - tanh_memory * tanh_memory);
  const GateValues gradients{
      dmemory * g * i * (1 - i), dmemory * unit.inner * f * (1 - f),
      dmemory * i * (1 - g * g), dh * tanh_memory * o * (1 - o)};
  dmemory *= f;
  dh = 0;
  return {gradients, unit.previous, unit.inner};
}

Matrix Read(Tensor state, const Sequences& s, const Frame& frame) {
  Matrix values(s.samples * s.units);
  if (state) std::copy_n(frame.Get(state), values.size(), values.begin());
  return values;
}

void Write(const Matrix& values, Tensor state, const Frame& frame) {
  if (state) std::copy(values.begin(), values.end(), frame.Get(state));
}

// Where entry `i` of step `t`'s Matrix is in a sequence.
int64_t PlaceOf(const Sequences& s, int64_t t, int64_t i) {
  return s.Place(i / s.units, t) + i % s.units;
}

}  // namespace

void Run(const Recurrence& op, const Frame& frame, const Blas& blas) {
  const Sequences& s = op.sequences;
  Matrix h = Read(op.first.output, s, frame);
  Matrix memory = Read(op.first.memory, s, frame);
  std::vector<Matrix> matmuls(s.gates(), Matrix(h.size()));
  for (int64_t t = 0; t < s.steps; ++t) {
    for (int g = 0; g < s.gates(); ++g) {
      blas.Multiply(s.samples, s.units, s.units, {h.data()},
                    {frame.Get(op.weights[g]), true}, matmuls[g].data());
    }
    for (int64_t i = 0; i < std::ssize(h); ++i) {
      const int64_t place = PlaceOf(s, t, i);
      const GateValues x = Unit::Load(op.trace, frame, place).gates;
      GateValues sums{};
      for (int g = 0; g < s.gates(); ++g) sums[g] = matmuls[g][i];
      const Unit unit = s.cell == Cell::kGru
                            ? GruStep(x, sums, h[i])
                            : LstmStep(x, sums, h[i], memory[i]);
      unit.Store(op.trace, frame, place);
      frame.Get(op.out)[place] = h[i];
    }
  }
  Write(h, op.last.output, frame);
  Write(memory, op.last.memory, frame);
}

void Run(const RecurrenceGradient& op, const Frame& frame, const Blas& blas) {
  const Sequences& s = op.sequences;
  Matrix dh(s.samples * s.units);
  Matrix dmemory(dh.size());
  Matrix dmatmul(dh.size());
  for (int64_t t = s.steps - 1; t >= 0; --t) {
    for (int64_t i = 0; i < std::ssize(dh); ++i) {
      const int64_t place = PlaceOf(s, t, i);
      const Unit unit = Unit::Load(op.trace, frame, place);
      dh[i] += frame.Get(op.dy)[place];
      const Unit gradients = s.cell == Cell::kGru
                                 ? GruStepBack(unit, dh[i])
                                 : LstmStepBack(unit, dh[i], dmemory[i]);
      gradients.Store(op.trace, frame, place);
    }
    for (int g = 0; g < s.gates(); ++g) {
      for (int64_t i = 0; i < std::ssize(dh); ++i)
        dmatmul[i] = frame.Get(op.MatmulGradient(g))[PlaceOf(s, t, i)];
      blas.Multiply(s.samples, s.units, s.units, {dmatmul.data()},
                    {frame.Get(op.weights[g])}, dh.data(), /*keep=*/1);
    }
  }
  Write(dh, op.out, frame);
}

}  // namespace singa::reference
