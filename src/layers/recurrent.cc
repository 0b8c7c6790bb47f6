// Only the matmuls with the state go step by step. The matmuls with the input,
// and all the weights' gradients, cover every time step at once.

#include "layers/recurrent.h"

#include <fmt/core.h>

#include "proto/job.pb.h"

namespace singa {
namespace {

bool HasBiases(const LayerSetup& setup, int gates, bool bias_term) {
  const int written = setup.written_params;
  if (written != 0 && written != 2 * gates && written != 3 * gates) {
    throw setup.Error(
        "param",
        fmt::format(
            "it has {0} params, but {1} takes none, {2} ({3} input weights, "
            "then {3} recurrent weights) or {4} (those, then {3} biases).",
            written, setup.job.TypeName(setup.conf), 2 * gates, gates,
            3 * gates));
  }
  return bias_term && written != 2 * gates;
}

void RequireFirstState(const LayerSetup& setup, const Sequences& s) {
  const Shape& shape = setup.inputs[1];
  if (shape[0] == s.samples && CountValues(shape) == s.samples * s.units)
    return;
  throw setup.Error(
      "srclayers",
      fmt::format(
          "its second source is its first state, but {}. Give it one of "
          "shape {}: dim_hidden values for each sample.",
          setup.Source(1), ShapeText({s.samples, s.units})));
}

class RecurrentLayer final : public Layer {
 public:
  RecurrentLayer(const LayerSetup& setup, const RecurrentOptions& options)
      : s_{options.cell, setup.inputs[0][0] / setup.steps, setup.steps,
           options.units},
        inputs_(CountValues(setup.inputs[0]) / s_.rows()),
        has_biases_(HasBiases(setup, s_.gates(), options.bias_term)),
        carries_state_(setup.carries_state && setup.inputs.size() == 1),
        name_(setup.conf.name()) {
    if (setup.inputs.size() > 1) RequireFirstState(setup, s_);
    traits_ = {.outputs = {{s_.rows(), s_.units}},
               .layout = LayerTraits::Wants::kPlain};
    const auto add = [&](ParamSpec spec,
                         const RecurrentOptions::Suffixes& suffixes) {
      for (int gate = 0; gate < s_.gates(); ++gate) {
        spec.suffix = suffixes[gate];
        traits_.params.push_back(spec);
      }
    };
    add({ParamRole::kWeight, {s_.units, inputs_}, inputs_},
        options.input_weights);
    add({ParamRole::kWeight, {s_.units, s_.units}, s_.units},
        options.recurrent_weights);
    if (has_biases_) add({ParamRole::kBias, {s_.units}}, options.biases);
    // In training the state is stored, so that it gets into checkpoints.
    first_state_ = traits_.params.size();
    for (int i = 0;
         carries_state_ && setup.phase == kTrain && i < CountStates(); ++i)
      traits_.params.push_back({.role = ParamRole::kCarriedState,
                                .shape = {s_.samples, s_.units},
                                .suffix = kStateSuffixes[i]});
  }

  void Forward(Emitter& emitter, Ports& ports) override {
    const int64_t count = s_.rows() * s_.units;
    forward_ = {.sequences = s_};
    for (int gate = 0; gate < s_.gates(); ++gate) {
      forward_.weights[gate] = ports.params[RecurrentWeight(gate)];
      forward_.trace.gates[gate] = emitter.Compute(
          count, Dense{s_.rows(), inputs_, s_.units, true, ports.inputs[0],
                       ports.params[gate],
                       has_biases_ ? ports.params[Bias(gate)] : Tensor{}});
    }
    forward_.trace.previous = emitter.New(count);
    forward_.trace.inner = emitter.New(count);
    if (ports.inputs.size() > 1) {
      forward_.first.output = ports.inputs[1];
    } else if (carries_state_) {
      forward_.first.output = State(emitter, ports, 0);
      if (CountStates() > 1) forward_.first.memory = State(emitter, ports, 1);
      forward_.last = forward_.first;
    }
    ports.outputs = {emitter.Compute(count, forward_)};
  }

  // The weights' gradients come last, so that the updates can be fused into
  // them.
  void Backward(Emitter& emitter, const Ports& ports,
                Gradients& gradients) override {
    RecurrenceGradient backward{s_, forward_.weights, forward_.trace,
                                gradients.of_outputs[0]};
    if (ports.inputs.size() > 1 && gradients.wanted[1])
      gradients.of_inputs[1] = backward.out =
          emitter.New(s_.samples * s_.units);
    emitter.Emit(backward);

    const GateTensors& of_gates = backward.trace.gates;
    for (int gate = 0; gradients.wanted[0] && gate < s_.gates(); ++gate) {
      Dense term{s_.rows(), s_.units,       inputs_,
                 false,     of_gates[gate], ports.params[gate]};
      term.epilogue.addend = gradients.of_inputs[0];
      gradients.of_inputs[0] = emitter.Compute(s_.rows() * inputs_, term);
    }
    for (int gate = 0; gate < s_.gates(); ++gate) {
      if (has_biases_) {
        gradients.of_params[Bias(gate)] = emitter.Compute(
            s_.units, SumRows{s_.rows(), s_.units, of_gates[gate]});
      }
      gradients.of_params[gate] =
          emitter.Compute(s_.units * inputs_,
                          DenseWeightGradient{s_.rows(), s_.units, inputs_,
                                              of_gates[gate], ports.inputs[0]});
      gradients.of_params[RecurrentWeight(gate)] =
          emitter.Compute(s_.units * s_.units,
                          DenseWeightGradient{s_.rows(), s_.units, s_.units,
                                              backward.MatmulGradient(gate),
                                              backward.trace.previous});
    }
  }

 private:
  static constexpr std::array kStateSuffixes{":state", ":memory"};

  [[nodiscard]] int CountStates() const {
    return s_.cell == Cell::kLstm ? 2 : 1;
  }
  Tensor State(Emitter& emitter, const Ports& ports, int index) const {
    if (first_state_ < ports.params.size())
      return ports.params[first_state_ + index];
    return emitter.State(name_ + kStateSuffixes[index],
                         std::vector<float>(s_.samples * s_.units));
  }

  // The indices of a gate's recurrent weight and bias among the parameters.
  [[nodiscard]] int RecurrentWeight(int gate) const {
    return s_.gates() + gate;
  }
  [[nodiscard]] int Bias(int gate) const { return 2 * s_.gates() + gate; }

  Sequences s_;
  int64_t inputs_;
  bool has_biases_;
  bool carries_state_;
  std::string name_;
  size_t first_state_;  // The first state's index among the parameters.
  Recurrence forward_;
};

}  // namespace

std::unique_ptr<Layer> MakeRecurrent(const LayerSetup& setup,
                                     const RecurrentOptions& options) {
  return std::make_unique<RecurrentLayer>(setup, options);
}

}  // namespace singa
