#include "device/reference/reference_device.h"

#include "device/reference/blas.h"
#include "device/reference/operations.h"
#include "tensor/host_device.h"

namespace singa {
namespace {

class ReferenceDevice final : public HostDevice {
 public:
  [[nodiscard]] std::string Name() const override {
    return "CPU (reference kernels)";
  }

  Kernel Prepare(const Operation& operation) override {
    return {.run = [this, operation](const Frame& frame) {
      std::visit([&](const auto& op) { Run(op, frame); }, operation);
    }};
  }

 private:
  void Run(const auto& op, const Frame& frame) const {
    if constexpr (requires { reference::Run(op, frame); }) {
      reference::Run(op, frame);
    } else {
      reference::Run(op, frame, blas_);
    }
  }

  reference::Blas blas_;
};

}  // namespace

std::unique_ptr<Device> MakeReferenceDevice() {
  return std::make_unique<ReferenceDevice>();
}

}  // namespace singa
