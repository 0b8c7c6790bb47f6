#include "transfer_benchmark.h"

#include <gmock/gmock.h>

#include <sstream>

#include "accelerator/simulated_gpu.h"
#include "accelerator/wire.h"
#include "ops/all.h"
#include "support/input_error.h"

namespace singa {
namespace {

using ::testing::AllOf;
using ::testing::ContainsRegex;
using ::testing::HasSubstr;
using ::testing::Not;
using ::testing::ThrowsMessage;

// Loses the last word of each copy.
class LossyGpu : public Gpu {
 public:
  explicit LossyGpu(std::unique_ptr<Gpu> gpu) : gpu_(std::move(gpu)) {}

  void Copy(const void* from, int64_t bytes, void* to) override {
    gpu_->Copy(from, bytes - sizeof(uint32_t), to);
  }

  std::string Name() const override { return gpu_->Name(); }
  int index() const override { return gpu_->index(); }
  MemoryGrant FreeMemory() const override { return gpu_->FreeMemory(); }
  Buffer Allocate(int64_t bytes) override { return gpu_->Allocate(bytes); }
  Buffer AllocatePinned(int64_t bytes) override {
    return gpu_->AllocatePinned(bytes);
  }
  bool EnablePeer(int other) override { return gpu_->EnablePeer(other); }
  void Upload(const void* host, int64_t bytes, void* device) override {
    gpu_->Upload(host, bytes, device);
  }
  void Download(const void* device, int64_t bytes, void* host) override {
    gpu_->Download(device, bytes, host);
  }
  void Synchronize() override { gpu_->Synchronize(); }
  std::unique_ptr<SideCopy> NewSideCopy() override { return {}; }
  Kernel Prepare(const Operation&) override { return {}; }
  Replay Record(std::vector<Kernel>, std::span<void* const>,
                std::byte*) override {
    return {};
  }

 private:
  std::unique_ptr<Gpu> gpu_;
};

class TransferBenchmarkTest : public ::testing::Test, public GpuPlatform {
 protected:
  TransferBenchmarkTest() { machine_.capacity = 1 << 20; }

  std::vector<std::string> Models() const override {
    return {gpus_, simulated::kModel};
  }
  std::string Versions() const override { return "no libraries"; }
  std::unique_ptr<Gpu> Open(int index, Precision) override {
    std::unique_ptr<Gpu> gpu = simulated::OpenGpu(machine_, index);
    return lossy_ ? std::make_unique<LossyGpu>(std::move(gpu)) : std::move(gpu);
  }
  [[nodiscard]] std::string Identity(int index) const override {
    return std::to_string(index);
  }
  std::string NewGroupId() override { return simulated::Wire::NewId(); }
  std::vector<std::unique_ptr<ProcessGroup>> Join(
      std::span<Gpu* const> gpus, const GroupSeats& seats,
      std::chrono::milliseconds timeout) override {
    return simulated::JoinGpus(gpus, seats, timeout);
  }

  std::string Measure(int from, int to) {
    std::ostringstream out;
    BenchmarkTransfers(
        *this, {.from = from, .to = to, .most_bytes = 4096, .repeats = 3}, out);
    return out.str();
  }

  simulated::Machine machine_;
  size_t gpus_ = 3;
  bool lossy_ = false;
};

// Two sizes, each copied once for the check and three times for the clock.
constexpr int64_t kBytesPerRoute = (1024 + 4096) * 4;

TEST_F(TransferBenchmarkTest, TimesBothRoutes) {
  EXPECT_THAT(Measure(2, 0), AllOf(HasSubstr("From GPU 2"),
                                   ContainsRegex(" KiB( +[0-9.]+){5}\n$")));
  EXPECT_EQ(machine_.counts.peer, kBytesPerRoute);
  EXPECT_GE(machine_.counts.down, kBytesPerRoute);
}

TEST_F(TransferBenchmarkTest, OnlyStagesWithoutPeerAccess) {
  machine_.has_peer_access = false;
  EXPECT_THAT(Measure(0, 1),
              AllOf(HasSubstr("no peer access"), Not(HasSubstr("speed-up")),
                    ContainsRegex(" KiB( +[0-9.]+){2}\n$")));
  EXPECT_EQ(machine_.counts.peer, 0);
}

TEST_F(TransferBenchmarkTest, NoticesLostBytes) {
  lossy_ = true;
  EXPECT_THAT([&] { Measure(0, 1); },
              ThrowsMessage<RunError>(HasSubstr("arrived with other bytes")));
}

TEST_F(TransferBenchmarkTest, NeedsTwoGpus) {
  EXPECT_THAT(InputErrorOf([&] { Measure(1, 1); }), HasSubstr("from 0 to 2"));
  EXPECT_THAT(InputErrorOf([&] { Measure(0, 3); }), HasSubstr("from 0 to 2"));
  gpus_ = 1;
  EXPECT_THAT(InputErrorOf([&] { Measure(0, 1); }), HasSubstr("only one"));
}

}  // namespace
}  // namespace singa
