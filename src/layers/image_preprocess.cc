// Pads, crops, mirrors and scales images: at random in training, else centred.

#include "layers/kinds.h"
#include "proto/job.pb.h"

namespace singa {
namespace {

class ImagePreprocessLayer final : public Layer {
 public:
  explicit ImagePreprocessLayer(const LayerSetup& setup) {
    const ImageShape images = setup.RequireImages(3);
    const RGBImageProto& options = setup.conf.rgbimage_conf();
    const auto axis = [&](int64_t size) {
      return WindowAxis{size,
                        options.cropsize() > 0 ? options.cropsize() : size, 1,
                        options.pad()};
    };
    crop_ = {.windows = {images.batch, images.channels, axis(images.height),
                         axis(images.width)},
             .random = setup.training(),
             .mirror = setup.training() && options.mirror(),
             // For kRGBImage, 0 means none.
             .scale = options.scale() == 0 ? 1 : options.scale(),
             .key = setup.Key()};
    setup.RequireFit("rgbimage_conf", "cropsize", crop_.windows);
    traits_ = {.outputs = {{images.batch, images.channels,
                            crop_.windows.y.kernel, crop_.windows.x.kernel}},
               .layout = LayerTraits::Wants::kPlain};
  }

  void Forward(Emitter& emitter, Ports& ports) override {
    Crop op = crop_;
    op.x = ports.inputs[0];
    ports.outputs = {emitter.Compute(CountValues(traits_.outputs[0]), op)};
  }

  void Backward(Emitter& emitter, const Ports& /*ports*/,
                Gradients& gradients) override {
    Crop op = crop_;
    op.gradient = true;
    op.x = gradients.of_outputs[0];
    gradients.of_inputs[0] = emitter.Compute(
        op.windows.batch * op.windows.channels * op.windows.in_pixels(), op);
  }

 private:
  Crop crop_;
};

}  // namespace

std::unique_ptr<Layer> MakeImagePreprocess(const LayerSetup& setup) {
  return std::make_unique<ImagePreprocessLayer>(setup);
}

}  // namespace singa
