#include "device/cpu/cpu_device.h"

#include <fmt/core.h>
#include <hwy/targets.h>

#include <algorithm>
#include <cstring>
#include <utility>
#include <vector>

#include "device/cpu/fusion_group.h"
#include "device/cpu/kernels.h"
#include "device/cpu/tasks.h"
#include "ops/joint.h"
#include "tensor/host_device.h"

namespace singa {
namespace {

class CpuDevice final : public HostDevice, public FusionGroupRunner {
 public:
  explicit CpuDevice(std::unique_ptr<cpu::CorePool> pool)
      : pool_(std::move(pool)) {}

  [[nodiscard]] std::string Name() const override {
    const cpu::Bfloat16Unit* unit = pool_->bfloat16();
    return fmt::format("CPU ({}{}{}, {} thread{})", CpuVectorInstructions(),
                       unit == nullptr ? "" : " and ",
                       unit == nullptr ? "" : unit->name, pool_->threads(),
                       pool_->threads() == 1 ? "" : "s");
  }

  [[nodiscard]] int64_t OwnBytes() const override {
    return pool_->local_bytes();
  }

  // Any thread may use any tensor, so the threads zero the pages in turn, which
  // spreads those over their NUMA nodes.
  Buffer Allocate(int64_t bytes) override {
    Buffer buffer = AllocateUntouched(bytes);
    const cpu::Ranges pages{bytes + kTensorAlignment, kHugePageBytes};
    const int64_t tasks = std::min<int64_t>(pages.size(), pool_->threads());
    pool_->Run(tasks, [&](int64_t task, int) {
      for (int64_t page = task; page < pages.size(); page += tasks)
        std::memset(buffer.get() + pages[page].begin, 0, pages[page].size());
    });
    return buffer;
  }

  void UploadInput(const void* host, int64_t bytes, void* device) override {
    cpu::ForEachRange(
        *pool_, {bytes, cpu::kTaskFloats * int64_t{sizeof(float)}},
        [=](cpu::Range part, int) {
          std::memcpy(static_cast<std::byte*>(device) + part.begin,
                      static_cast<const std::byte*>(host) + part.begin,
                      part.size());
        });
  }

  Kernel Prepare(const Operation& operation) override {
    return PrepareOn(*pool_, operation);
  }

  Kernel PrepareJoint(const Joint& joint) override {
    if (joint.side_by_side) return PrepareSideBySide(joint.operations);
    const auto* sums = std::get_if<BatchNormSums>(&joint.operations.back());
    if (sums == nullptr || joint.operations.size() != 2) return {};
    return cpu::PrepareWatching(*sums, Prepare(joint.operations[0]), *pool_);
  }

  Kernel PrepareFusionGroup(const FusionGroup& fusion_group) override {
    return cpu::Prepare(fusion_group, *pool_);
  }

 private:
  static Kernel PrepareOn(cpu::CorePool& pool, const Operation& operation) {
    return std::visit([&](const auto& op) { return cpu::Prepare(op, pool); },
                      operation);
  }

  Kernel PrepareSideBySide(const std::vector<Operation>& operations) {
    std::vector<Kernel> kernels;
    int64_t bytes = 0;
    for (const Operation& operation : operations) {
      kernels.push_back(PrepareOn(pool_->WithinTask(), operation));
      bytes = std::max(bytes, kernels.back().scratch_bytes);
    }
    cpu::Scratch scratch(*pool_);
    const auto own = scratch.PerThread<std::byte>(bytes);
    return {scratch.bytes(), [this, kernels, own](const Frame& frame) {
              pool_->Run(std::ssize(kernels), [&](int64_t i, int thread) {
                kernels[i].run(
                    {frame.addresses, own.At(frame, thread), frame.state});
              });
            }};
  }

  std::unique_ptr<cpu::CorePool> pool_;
};

}  // namespace

std::unique_ptr<Device> MakeCpuDevice(std::unique_ptr<cpu::CorePool> pool) {
  return std::make_unique<CpuDevice>(std::move(pool));
}

std::string CpuVectorInstructions() {
  const int64_t best = hwy::SupportedAndGeneratedTargets().front();
  return best == HWY_AVX3 ? "AVX-512" : hwy::TargetName(best);
}

}  // namespace singa
