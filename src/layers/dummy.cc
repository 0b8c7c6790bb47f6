// Layers that make up values or gradients: kDummy, to time a net without data,
// and kRNNDummy, which can feed a net its own last output.

#include <fmt/core.h>

#include <algorithm>

#include "layers/kinds.h"
#include "proto/job.pb.h"
#include "tensor/random_values.h"

namespace singa {
namespace {

// The configured shape of a layer without a source, with a row for each sample
// and step that it is to make.
Shape WrittenShape(const LayerSetup& setup, std::string_view options,
                   const auto& sizes) {
  Shape shape(sizes.begin(), sizes.end());
  if (shape.empty() || *std::min_element(shape.begin(), shape.end()) < 1) {
    throw setup.Error(
        options,
        fmt::format("it has no source, so {} needs a shape: the batch size, "
                    "then the sizes of a sample, each at least 1.",
                    options));
  }
  if (shape.size() == 1) shape.push_back(1);
  shape[0] = setup.OwnRows(shape[0] * setup.steps);
  return shape;
}

RandomValues UniformValues(const LayerSetup& setup, const Shape& shape) {
  return {.rows = shape[0],
          .columns = CountValues(shape) / shape[0],
          .key = setup.Key()};
}

class DummyLayer final : public Layer {
 public:
  explicit DummyLayer(const LayerSetup& setup)
      : options_(setup.conf.dummy_conf()) {
    setup.RequireSources(options_.input() ? 0 : 1,
                         options_.input()
                             ? "it makes its own values"
                             : "its input, unless dummy_conf has input: true");
    traits_ = {.outputs = {options_.input() ? WrittenShape(setup, "dummy_conf",
                                                           options_.shape())
                                            : setup.inputs[0]},
               .layout = LayerTraits::Wants::kPlain,
               .is_loss = options_.output()};
    random_ = UniformValues(setup, traits_.outputs[0]);
  }

  void Forward(Emitter& emitter, Ports& ports) override {
    ports.outputs = {
        options_.input()
            ? emitter.Compute(random_.rows * random_.columns, random_)
            : ports.inputs[0]};
  }

  void Backward(Emitter& emitter, const Ports& /*ports*/,
                Gradients& gradients) override {
    RandomValues random = random_;
    random.round = 1;
    gradients.of_inputs[0] =
        options_.output()
            ? emitter.Compute(random.rows * random.columns, random)
            : gradients.of_outputs[0];
  }

 private:
  const DummyProto& options_;
  RandomValues random_;
};

std::string StateName(const LayerProto& dummy) {
  return dummy.name() + ":next";
}

class RnnDummyLayer final : public Layer {
 public:
  explicit RnnDummyLayer(const LayerSetup& setup)
      : conf_(setup.conf), is_fed_back_(IsFedBack(setup.conf, setup.phase)) {
    const RNNDummyProto& options = conf_.rnn_dummy_conf();
    traits_ = {
        .outputs = {WrittenShape(setup, "rnn_dummy_conf", options.shape())},
        .layout = LayerTraits::Wants::kPlain,
        .exact_outputs = true};
    if (is_fed_back_)
      traits_.why_whole = "it takes another layer's last output";
    random_ = UniformValues(setup, traits_.outputs[0]);
    random_.low = options.low();
    random_.high = options.high();
    random_.floored = options.integer();
  }

  void Forward(Emitter& emitter, Ports& ports) override {
    const int64_t count = random_.rows * random_.columns;
    if (!is_fed_back_) {
      ports.outputs = {emitter.Compute(count, random_)};
      return;
    }
    std::vector<float> first(count);
    for (int64_t i = 0; i < count; ++i)
      first[i] = RandomRow(random_, 0, i / random_.columns)
                     .Value(random_, i % random_.columns, 0);
    // A copy, since the state is replaced before the batch is over.
    ports.outputs = {emitter.Compute(
        count, CopyColumns{1,
                           count,
                           emitter.State(StateName(conf_), std::move(first)),
                           count,
                           0,
                           {},
                           count,
                           0})};
  }

  // No parameter affects the output.
  void Backward(Emitter& /*emitter*/, const Ports& /*ports*/,
                Gradients& /*gradients*/) override {}

 private:
  const LayerProto& conf_;
  bool is_fed_back_;
  RandomValues random_;
};

class FeedbackLayer final : public Layer {
 public:
  explicit FeedbackLayer(const LayerSetup& setup)
      : conf_(setup.conf), count_(CountValues(setup.inputs[0])) {
    const auto& sizes = conf_.rnn_dummy_conf().shape();
    const Shape own(sizes.begin(), sizes.end());
    if (CountValues(own) != count_) {
      throw setup.Error("rnn_dummy_conf",
                        fmt::format("its shape is {}, but its dynamic_srclayer "
                                    "{}. Give both the same number of values.",
                                    ShapeText(own), setup.Source(0)));
    }
    traits_ = {.layout = LayerTraits::Wants::kPlain,
               .why_whole = "it keeps another layer's output"};
  }

  void Forward(Emitter& emitter, Ports& ports) override {
    emitter.Emit(CopyColumns{1, count_, ports.inputs[0], count_, 0,
                             emitter.State(StateName(conf_), {}), count_, 0});
  }
  // With no output, no gradient reaches the layer.
  void Backward(Emitter& /*emitter*/, const Ports& /*ports*/,
                Gradients& /*gradients*/) override {}

 private:
  const LayerProto& conf_;
  int64_t count_;
};

}  // namespace

bool IsFedBack(const LayerProto& layer, Phase phase) {
  return layer.type() == kRNNDummy && layer.srclayers().empty() &&
         layer.rnn_dummy_conf().has_dynamic_srclayer() && phase != kTrain;
}

std::unique_ptr<Layer> MakeDummy(const LayerSetup& setup) {
  return std::make_unique<DummyLayer>(setup);
}

std::unique_ptr<Layer> MakeRnnDummy(const LayerSetup& setup) {
  if (!setup.inputs.empty()) return MakeSplit(setup);
  return std::make_unique<RnnDummyLayer>(setup);
}

std::unique_ptr<Layer> MakeFeedback(const LayerSetup& setup) {
  return std::make_unique<FeedbackLayer>(setup);
}

}  // namespace singa
