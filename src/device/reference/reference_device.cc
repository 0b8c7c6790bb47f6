#include "device/reference/reference_device.h"

#include <cblas.h>

#include "device/reference/operations.h"
#include "tensor/host_device.h"

namespace singa {
namespace {

class ReferenceDevice final : public HostDevice {
 public:
  // OpenBLAS's threads would make sums depend on the machine's core count.
  ReferenceDevice() { openblas_set_num_threads(1); }

  [[nodiscard]] std::string Name() const override {
    return "CPU (reference kernels)";
  }

  Kernel Prepare(const Operation& operation) override {
    return {.run = [operation](const Frame& frame) {
      std::visit([&](const auto& op) { reference::Run(op, frame); }, operation);
    }};
  }
};

}  // namespace

std::unique_ptr<Device> MakeReferenceDevice() {
  return std::make_unique<ReferenceDevice>();
}

}  // namespace singa
