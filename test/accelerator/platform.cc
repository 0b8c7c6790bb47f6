// Puts four simulated GPUs behind `gpu:`, in a program that links this in place
// of the CUDA loader. It is for tests alone, and what it does says nothing
// about hardware. Each process logs its Counts at the end.
//
// These variables of the environment hold numbers, after SINGA_SIMULATED_:
//   PEER_ACCESS         0 for none
//   MEMORY              the bytes of each GPU
//   BAD_GPU             the one, by default 0, that has the following
//   REFUSED_ALLOCATION  which allocation fails, counted from 1
//   FAILING_KERNEL      which kernel breaks the GPU
//   HANGING_SUM         which call of its group never ends

#include "accelerator/platform.h"

#include <cstdio>
#include <cstdlib>
#include <string>

#include "accelerator/simulated_gpu.h"
#include "accelerator/wire.h"
#include "device/loader/cuda_loader.h"

namespace singa::simulated {
namespace {

Machine* loaded_machine = nullptr;

int64_t Setting(const std::string& name, int64_t otherwise = 0) {
  const char* text = std::getenv(("SINGA_SIMULATED_" + name).c_str());
  return text == nullptr ? otherwise : std::stoll(text);
}

class Platform final : public GpuPlatform {
 public:
  Platform() {
    loaded_machine = &machine_;
    machine_.has_peer_access = Setting("PEER_ACCESS", 1) != 0;
    machine_.capacity = Setting("MEMORY", 1 << 30);
    Card& bad = machine_.cards.at(Setting("BAD_GPU"));
    bad.refused_allocation.set_turn(Setting("REFUSED_ALLOCATION"));
    bad.failing_kernel.set_turn(Setting("FAILING_KERNEL"));
    bad.hanging_sum.set_turn(Setting("HANGING_SUM"));
  }
  Platform(const Platform&) = delete;
  Platform& operator=(const Platform&) = delete;
  ~Platform() override {
    const Counts& counts = machine_.counts;
    std::fprintf(stderr,
                 "Simulated GPUs: up=%ld down=%ld peer=%ld summed=%ld "
                 "replays=%ld launches=%ld\n",
                 counts.up.load(), counts.down.load(), counts.peer.load(),
                 counts.summed.load(), counts.replays.load(),
                 counts.launches.load());
  }

  [[nodiscard]] std::vector<std::string> Models() const override {
    std::vector<std::string> models(kGpus, kModel);
    return models;
  }
  [[nodiscard]] std::string Versions() const override { return "no CUDA"; }

  std::unique_ptr<Gpu> Open(int index, Precision precision) override {
    if (precision != Precision::kFloat32)
      throw InputError("a simulated GPU has no precision but kFloat32");
    return OpenGpu(machine_, index);
  }
  [[nodiscard]] std::string Identity(int index) const override {
    return std::to_string(index);
  }
  std::string NewGroupId() override { return Wire::NewId(); }
  std::vector<std::unique_ptr<ProcessGroup>> Join(
      std::span<Gpu* const> gpus, const GroupSeats& seats,
      std::chrono::milliseconds timeout) override {
    return JoinGpus(gpus, seats, timeout);
  }

 private:
  Machine machine_;
};

}  // namespace

Machine& LoadedMachine() { return *loaded_machine; }

}  // namespace singa::simulated

std::unique_ptr<singa::GpuPlatform> singa::LoadCuda() {
  return std::make_unique<simulated::Platform>();
}
