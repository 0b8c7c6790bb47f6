// The part of a recurrent layer that must run one time step after another.
//
// A sequence is one tensor (samples * steps, units), in which row
// sample * steps + t is a sample's step t.

#ifndef SINGA_TENSOR_SEQUENCE_OPERATIONS_H_
#define SINGA_TENSOR_SEQUENCE_OPERATIONS_H_

#include <array>
#include <cstdint>

#include "tensor/operands.h"

namespace singa {

// Below, h is the output of the step before. Each gate has an input x, which
// includes its bias, and recurrent weights U (units, units).
enum class Cell {
  // Gates z, r, c:  z = sigmoid(xz + h Uz'),  r = sigmoid(xr + h Ur'),
  //   c = tanh(xc + r * (h Uc')),  output z * h + (1 - z) * c.
  kGru,
  // Gates i, f, g, o:  g = tanh(xg + h Ug'), and the others are sigmoids of the
  // like;  memory = f * memory + i * g,  output o * tanh(memory).
  kLstm,
};

inline constexpr int kMostGates = 4;
// A tensor for each gate, in the order that Cell gives. A GRU has no fourth.
using GateTensors = std::array<Tensor, kMostGates>;

struct Sequences {
  [[nodiscard]] constexpr int gates() const {
    return cell == Cell::kGru ? 3 : 4;
  }
  [[nodiscard]] constexpr int64_t rows() const { return samples * steps; }
  // Where a sample's step starts in a sequence.
  [[nodiscard]] constexpr int64_t Place(int64_t sample, int64_t step) const {
    return (sample * steps + step) * units;
  }

  Cell cell = Cell::kGru;
  int64_t samples = 0, steps = 1, units = 0;
};

// What one step hands to the next, each (samples, units) and optional. Only an
// LSTM has `memory`.
struct CellState {
  Tensor output{}, memory{};
};

// The sequences that a Recurrence leaves for its gradient.
struct CellTrace {
  GateTensors gates{};
  Tensor previous{};  // h, the output of the step before.
  Tensor inner{};     // A GRU's h Uc', or an LSTM's memory before the step.
};

// Takes each gate's input from trace.gates, and leaves the gate's value there.
// A part that `first` lacks starts at zero. `last` may be `first` again.
struct Recurrence {
  void Operands(auto&& f) {
    for (Tensor& gate : trace.gates) f(gate, Access::kModify);
    for (Tensor& matrix : weights) f(matrix, Access::kRead);
    f(first.output, Access::kRead);
    f(first.memory, Access::kRead);
    f(trace.previous, Access::kWrite);
    f(trace.inner, Access::kWrite);
    f(last.output, Access::kModify);
    f(last.memory, Access::kModify);
    f(out, Access::kWrite);
  }

  Sequences sequences{};
  GateTensors weights{};
  CellTrace trace{};
  CellState first{}, last{};
  Tensor out{};
};

// Replaces each of trace.gates by the gradient of that gate's input, and a
// GRU's trace.inner by its own gradient. `out`, which is optional, is the
// gradient of first.output.
struct RecurrenceGradient {
  // Where this operation leaves the gradient of a gate's h U'. Its outer
  // product with trace.previous is the gradient of U.
  [[nodiscard]] Tensor MatmulGradient(int gate) const {
    return sequences.cell == Cell::kGru && gate == 2 ? trace.inner
                                                     : trace.gates[gate];
  }

  void Operands(auto&& f) {
    f(dy, Access::kRead);
    for (Tensor& matrix : weights) f(matrix, Access::kRead);
    f(trace.previous, Access::kRead);
    for (Tensor& gate : trace.gates) f(gate, Access::kModify);
    f(trace.inner, Access::kModify);
    f(out, Access::kWrite);
  }

  Sequences sequences{};
  GateTensors weights{};
  CellTrace trace{};
  Tensor dy{}, out{};
};

}  // namespace singa

#endif  // SINGA_TENSOR_SEQUENCE_OPERATIONS_H_
