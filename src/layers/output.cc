// kCSVOutput, kRecordOutput and kCharRNNOutput. They hand their source to the
// host, which writes it after each batch.

#include <fmt/core.h>

#include "layers/kinds.h"
#include "proto/job.pb.h"

namespace singa {
namespace {

class OutputLayer final : public Layer {
 public:
  explicit OutputLayer(const LayerSetup& setup) {
    setup.RequireSources(1);
    if (setup.conf.type() == kCharRNNOutput &&
        CountValues(setup.inputs[0]) != setup.inputs[0][0]) {
      throw setup.Error("srclayers",
                        fmt::format("its source {}, but it prints one index "
                                    "for each row. Put a kArgSort before it.",
                                    setup.Source(0)));
    }
    traits_ = {.layout = LayerTraits::Wants::kPlain,
               .reports = true,
               .writes_output = true,
               .why_whole = "it writes one file"};
  }

  void Forward(Emitter& emitter, Ports& ports) override {
    emitter.Expose(ports.inputs[0], ports.labels);
  }
  // With no output, no gradient reaches the layer.
  void Backward(Emitter& /*emitter*/, const Ports& /*ports*/,
                Gradients& /*gradients*/) override {}
};

}  // namespace

std::unique_ptr<Layer> MakeOutput(const LayerSetup& setup) {
  return std::make_unique<OutputLayer>(setup);
}

}  // namespace singa
