// A restricted Boltzmann machine, trained by contrastive divergence. The
// visible layer owns W (hidden, visible) and b, and passes its input on. The
// hidden layer adds c, and does all the work. docs/layers.md has the formulas.

#include <fmt/core.h>

#include <algorithm>

#include "layers/kinds.h"
#include "proto/job.pb.h"

namespace singa {
namespace {

bool HasBias(const LayerSetup& setup) {
  return setup.HasBias() && setup.conf.rbm_conf().bias_term();
}

class VisibleLayer final : public Layer {
 public:
  explicit VisibleLayer(const LayerSetup& setup) {
    setup.RequireSources(1, "the data, and after it the kRBMHid");
    if (setup.phase == kTrain && !setup.job.is_contrastive()) {
      throw setup.Error(
          "type",
          "an RBM is trained by contrastive divergence. Write "
          "train_one_batch { alg: kCD }, or use its parameters in a "
          "kInnerProduct.");
    }
    const int64_t units = CountValues(setup.inputs[0]) / setup.inputs[0][0];
    traits_ = {.outputs = {{setup.inputs[0][0], units}},
               .params = {{ParamRole::kWeight,
                           {setup.conf.rbm_conf().hdim(), units},
                           units}},
               .layout = LayerTraits::Wants::kPlain};
    if (HasBias(setup)) traits_.params.push_back({ParamRole::kBias, {units}});
  }

  void Forward(Emitter& /*emitter*/, Ports& ports) override {
    ports.outputs = ports.inputs;
  }
  // The layers below an RBM are frozen.
  void Backward(Emitter& /*emitter*/, const Ports& /*ports*/,
                Gradients& /*gradients*/) override {}
};

void RequireVisibleLayer(const LayerSetup& setup) {
  setup.RequireSources(1, "the kRBMVis");
  const LayerProto& visible = *setup.first_source;
  if (visible.type() != kRBMVis || setup.first_source_params == 0) {
    throw setup.Error("srclayers",
                      fmt::format("its source \"{}\" is not a kRBMVis of the "
                                  "same time steps. Name one.",
                                  visible.name()));
  }
  if (visible.rbm_conf().hdim() != setup.conf.rbm_conf().hdim()) {
    throw setup.Error(
        "rbm_conf",
        fmt::format("hdim is {}, but {} in \"{}\". Write the same in both.",
                    setup.conf.rbm_conf().hdim(), visible.rbm_conf().hdim(),
                    visible.name()));
  }
}

class HiddenLayer final : public Layer {
 public:
  explicit HiddenLayer(const LayerSetup& setup)
      : hidden_(setup.conf.rbm_conf().hdim()),
        gaussian_(setup.conf.rbm_conf().gaussian()),
        rounds_(
            setup.phase == kTrain
                ? std::max(setup.job.proto().train_one_batch().cd_conf().cd_k(),
                           1)
                : 1),
        key_(setup.Key()),
        sample_weight_(1 / static_cast<float>(setup.samples())) {
    RequireVisibleLayer(setup);
    rows_ = setup.inputs[0][0];
    visible_ = setup.inputs[0][1];
    traits_ = {.outputs = {{rows_, hidden_}},
               .params = {{.shape = {hidden_, visible_},
                           .fan_in = visible_,
                           .of_source = 0}},
               .layout = LayerTraits::Wants::kPlain,
               .is_loss = true};
    if (HasBias(setup)) hidden_bias_ = AddBias(hidden_, -1);
    if (setup.first_source_params > 1) visible_bias_ = AddBias(visible_, 1);
  }

  void Forward(Emitter& emitter, Ports& ports) override {
    const Tensor data = ports.inputs[0];
    ports.outputs = {Hidden(emitter, ports, data)};
    reconstruction_ = Reconstruct(emitter, ports, ports.outputs[0], 0);
    const Tensor error = Difference(emitter, data, reconstruction_, visible_);
    emitter.Emit(SumSquares{rows_, visible_, error,
                            emitter.NewMetric({"loss", "Squared Error"})});
  }

  void Backward(Emitter& emitter, const Ports& ports,
                Gradients& gradients) override {
    Tensor visible = reconstruction_;
    Tensor hidden = Hidden(emitter, ports, visible);
    for (int round = 1; round < rounds_; ++round) {
      visible = Reconstruct(emitter, ports, hidden, round);
      hidden = Hidden(emitter, ports, visible);
    }

    // With the data's rows below the reconstruction's, one matmul gives the
    // difference of two, and the weights' update can be fused into it.
    const Tensor both_hidden = Stack(
        emitter, Scale(emitter, hidden, sample_weight_, hidden_),
        Scale(emitter, ports.outputs[0], -sample_weight_, hidden_), hidden_);
    if (hidden_bias_ > 0)
      gradients.of_params[hidden_bias_] =
          emitter.Compute(hidden_, SumRows{2 * rows_, hidden_, both_hidden});
    if (visible_bias_ > 0) {
      const Tensor terms = Scale(
          emitter, Difference(emitter, visible, ports.inputs[0], visible_),
          sample_weight_, visible_);
      gradients.of_params[visible_bias_] =
          emitter.Compute(visible_, SumRows{rows_, visible_, terms});
    }
    const Tensor both_visible =
        Stack(emitter, visible, ports.inputs[0], visible_);
    gradients.of_params[0] = emitter.Compute(
        hidden_ * visible_, DenseWeightGradient{2 * rows_, hidden_, visible_,
                                                both_hidden, both_visible});
  }

 private:
  // Returns the bias's index among the parameters.
  size_t AddBias(int64_t units, int of_source) {
    traits_.params.push_back(
        {.role = ParamRole::kBias, .shape = {units}, .of_source = of_source});
    return traits_.params.size() - 1;
  }

  Tensor Hidden(Emitter& emitter, const Ports& ports, Tensor visible) const {
    Dense op{rows_, visible_, hidden_, true, visible, ports.params[0]};
    if (hidden_bias_ > 0) op.bias = ports.params[hidden_bias_];
    if (!gaussian_) op.epilogue.activation = Activation::Sigmoid();
    return emitter.Compute(rows_ * hidden_, op);
  }

  Tensor Reconstruct(Emitter& emitter, const Ports& ports, Tensor hidden,
                     int round) const {
    const Tensor drawn =
        emitter.Compute(rows_ * hidden_,
                        RandomValues{gaussian_ ? RandomValues::Kind::kNormal
                                               : RandomValues::Kind::kBernoulli,
                                     rows_, hidden_, key_, round, hidden});
    Dense op{rows_, hidden_, visible_, false, drawn, ports.params[0]};
    if (visible_bias_ > 0) op.bias = ports.params[visible_bias_];
    op.epilogue.activation = Activation::Sigmoid();
    return emitter.Compute(rows_ * visible_, op);
  }

  Tensor Scale(Emitter& emitter, Tensor x, float scale, int64_t units) const {
    return emitter.Compute(
        rows_ * units,
        Elementwise{.count = rows_ * units, .x = x, .scale = scale});
  }

  Tensor Difference(Emitter& emitter, Tensor a, Tensor b, int64_t units) const {
    return emitter.Compute(rows_ * units, Elementwise{.count = rows_ * units,
                                                      .x = b,
                                                      .epilogue = {.addend = a},
                                                      .scale = -1});
  }

  Tensor Stack(Emitter& emitter, Tensor upper, Tensor lower,
               int64_t units) const {
    const Tensor both = emitter.New(2 * rows_ * units);
    emitter.Emit(CopyColumns{rows_, units, upper, units, 0, both, units, 0});
    emitter.Emit(
        CopyColumns{rows_, units, lower, units, 0, both, units, rows_ * units});
    return both;
  }

  int64_t rows_, visible_, hidden_;
  bool gaussian_;
  int rounds_;
  SampleKeys key_;
  float sample_weight_;  // One sample's weight in the batch mean.
  // The biases' indices among the parameters, or 0 for none.
  size_t hidden_bias_ = 0, visible_bias_ = 0;
  Tensor reconstruction_;  // From the first Gibbs step.
};

}  // namespace

std::unique_ptr<Layer> MakeRbmVisible(const LayerSetup& setup) {
  return std::make_unique<VisibleLayer>(setup);
}

std::unique_ptr<Layer> MakeRbmHidden(const LayerSetup& setup) {
  return std::make_unique<HiddenLayer>(setup);
}

}  // namespace singa
