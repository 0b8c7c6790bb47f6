// Carries out a Reshard on one worker: the value forward, and its gradient
// back.

#ifndef SINGA_NET_RESHARD_H_
#define SINGA_NET_RESHARD_H_

#include <utility>

#include "net/task.h"

namespace singa {

class Resharder final : public Work {
 public:
  Resharder(Reshard reshard, int worker)
      : reshard_(std::move(reshard)), worker_(worker) {}

  // Turns this worker's block of Reshard::from into its block of Reshard::to.
  Tensor Apply(GroupEmitter& emitter, Layout layout, Tensor value) const {
    return Transfer(emitter, layout, value, /*back=*/false);
  }

  void Forward(GroupEmitter& emitter, Ports& ports) override {
    ports.outputs = {Apply(emitter, ports.layout, ports.inputs[0])};
  }
  // The gradients of copies are added in worker order.
  void Backward(GroupEmitter& emitter, const Ports& ports,
                Gradients& gradients) override {
    gradients.of_inputs[0] =
        Transfer(emitter, ports.layout, gradients.of_outputs[0], /*back=*/true);
  }

 private:
  Tensor Transfer(GroupEmitter& emitter, Layout layout, Tensor x,
                  bool back) const;

  Reshard reshard_;
  int worker_;
};

}  // namespace singa

#endif  // SINGA_NET_RESHARD_H_
