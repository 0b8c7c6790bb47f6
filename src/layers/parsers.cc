// kMnist and kRGBImage, which turn the raw samples of kShardData and kLMDBData
// into images.

#include <fmt/core.h>

#include <cmath>

#include "layers/kinds.h"
#include "proto/job.pb.h"

namespace singa {
namespace {

// Adds `terms` to each row of `x`. A matmul of zeros leaves just its bias, so
// no special operation is needed.
Tensor AddToEachRow(Emitter& emitter, Tensor x, int64_t rows,
                    std::vector<float> terms) {
  const int64_t columns = std::ssize(terms);
  const Tensor bias = emitter.Constant(std::move(terms));
  Dense op{
      rows, 1,   columns, false, emitter.Constant(std::vector<float>(rows)),
      bias, bias};
  op.epilogue.addend = x;
  return emitter.Compute(rows * columns, op);
}

class MnistLayer final : public Layer {
 public:
  explicit MnistLayer(const LayerSetup& setup)
      : options_(setup.conf.mnist_conf()) {
    setup.RequireSources(1);
    rows_ = setup.inputs[0][0];
    pixels_ = CountValues(setup.inputs[0]) / rows_;
    const int64_t side = std::llround(std::sqrt(pixels_));
    if (side * side != pixels_) {
      throw setup.Error("srclayers",
                        fmt::format("its source {}, but kMnist reads square "
                                    "grey images. For others, use kRGBImage.",
                                    setup.Source(0)));
    }
    traits_ = {.outputs = {{rows_, 1, side, side}},
               .layout = LayerTraits::Wants::kPlain};
  }

  void Forward(Emitter& emitter, Ports& ports) override {
    ports.outputs = {Divide(emitter, ports.inputs[0])};
    if (options_.norm_b() != 0)
      ports.outputs = {AddToEachRow(emitter, ports.outputs[0], rows_,
                                    std::vector(pixels_, -options_.norm_b()))};
  }

  void Backward(Emitter& emitter, const Ports& /*ports*/,
                Gradients& gradients) override {
    gradients.of_inputs[0] = Divide(emitter, gradients.of_outputs[0]);
  }

 private:
  Tensor Divide(Emitter& emitter, Tensor x) const {
    return emitter.Compute(
        rows_ * pixels_,
        Elementwise{
            .count = rows_ * pixels_, .x = x, .scale = 1 / options_.norm_a()});
  }

  const MnistProto& options_;
  int64_t rows_, pixels_;
};

class RgbImageLayer final : public Layer {
 public:
  explicit RgbImageLayer(const LayerSetup& setup)
      : crop_(MakeImagePreprocess(setup)),
        mean_(setup.mean),
        rows_(setup.inputs[0][0]) {
    traits_ = crop_->traits();
  }

  void Forward(Emitter& emitter, Ports& ports) override {
    std::vector<float> terms(mean_.size());
    std::transform(mean_.begin(), mean_.end(), terms.begin(), std::negate());
    if (!terms.empty())
      ports.inputs[0] =
          AddToEachRow(emitter, ports.inputs[0], rows_, std::move(terms));
    crop_->Forward(emitter, ports);
  }

  void Backward(Emitter& emitter, const Ports& ports,
                Gradients& gradients) override {
    crop_->Backward(emitter, ports, gradients);
  }

 private:
  std::unique_ptr<Layer> crop_;
  std::span<const float> mean_;
  int64_t rows_;
};

}  // namespace

std::unique_ptr<Layer> MakeMnist(const LayerSetup& setup) {
  return std::make_unique<MnistLayer>(setup);
}

std::unique_ptr<Layer> MakeRgbImage(const LayerSetup& setup) {
  return std::make_unique<RgbImageLayer>(setup);
}

}  // namespace singa
