#include "device/cuda/platform.h"

#include <cudnn.h>
#include <fmt/core.h>
#include <nccl.h>

#include <cstdlib>

#include "base/error.h"
#include "device/cuda/collective.h"
#include "device/cuda/communicators.h"
#include "device/cuda/cuda_gpu.h"

namespace singa::cuda {
namespace {

// Compute capabilities, as 10 * major + minor.
constexpr int kOldestBuilt = 75;
constexpr int kOldestForReducedPrecision = 80;

std::string CudaVersion(int code) {
  return fmt::format("{}.{}", code / 1000, code % 1000 / 10);
}

// Formats a version code of cuDNN or NCCL.
std::string LibraryVersion(size_t code) {
  return fmt::format("{}.{}.{}", code / 10000, code / 100 % 100, code % 100);
}

std::string WhyNoGpu(cudaError_t status) {
  if (status == cudaSuccess || status == cudaErrorNoDevice) {
    const char* const visible = std::getenv("CUDA_VISIBLE_DEVICES");
    return fmt::format(
        "the NVIDIA driver shows no GPU (CUDA_VISIBLE_DEVICES is {})",
        visible == nullptr ? "not set" : fmt::format("\"{}\"", visible));
  }
  if (status == cudaErrorStubLibrary)
    return "no NVIDIA driver is installed (the libcuda found is the toolkit's "
           "stub)";
  if (status == cudaErrorInsufficientDriver) {
    int driver = 0;
    if (cudaDriverGetVersion(&driver) != cudaSuccess || driver == 0)
      return "no NVIDIA driver is installed (CUDA found no libcuda.so.1)";
    return fmt::format(
        "the NVIDIA driver is too old (it supports CUDA {}, and this build "
        "needs {})",
        CudaVersion(driver), CudaVersion(CUDART_VERSION));
  }
  return fmt::format("the NVIDIA driver cannot be used ({}: {})",
                     cudaGetErrorName(status), cudaGetErrorString(status));
}

class Platform final : public GpuPlatform {
 public:
  Platform() {
    int count = 0;
    const cudaError_t status = cudaGetDeviceCount(&count);
    if (status != cudaSuccess || count == 0) throw InputError(WhyNoGpu(status));
    for (int gpu = 0; gpu < count; ++gpu) {
      cudaDeviceProp properties{};
      SINGA_CALL(gpu, cudaGetDeviceProperties, &properties, gpu);
      models_.emplace_back(properties.name);
      identities_.emplace_back(properties.uuid.bytes, sizeof(properties.uuid));
      capabilities_.push_back(10 * properties.major + properties.minor);
    }
    // Sums that a switch makes have no fixed order.
    setenv("NCCL_NVLS_ENABLE", "0", /*overwrite=*/0);
  }

  [[nodiscard]] std::vector<std::string> Models() const override {
    return models_;
  }

  [[nodiscard]] std::string Versions() const override {
    int nccl = 0;
    const bool known = ncclGetVersion(&nccl) == ncclSuccess;
    return fmt::format("CUDA {}, cuDNN {}, NCCL {}",
                       CudaVersion(CUDART_VERSION),
                       LibraryVersion(cudnnGetVersion()),
                       known ? LibraryVersion(nccl) : "of unknown version");
  }

  std::unique_ptr<Gpu> Open(int index, Precision precision) override {
    if (index < 0 || index >= std::ssize(models_)) {
      throw InputError(fmt::format("There is no GPU {}: the last is GPU {}.",
                                   index, models_.size() - 1));
    }
    Require(index, kOldestBuilt, "singa", "Use another GPU, or the CPU.");
    if (precision != Precision::kFloat32) {
      Require(index, kOldestForReducedPrecision,
              precision == Precision::kTf32 ? "TF32" : "bfloat16",
              "Remove the precision field to use float32.");
    }
    const std::scoped_lock lock(driver_mutex_);
    return std::make_unique<CudaGpu>(index, models_[index], precision,
                                     driver_mutex_);
  }

  [[nodiscard]] std::string Identity(int index) const override {
    return identities_.at(index);
  }
  std::string NewGroupId() override { return NewUniqueId(); }

  std::vector<std::unique_ptr<ProcessGroup>> Join(
      std::span<Gpu* const> gpus, const GroupSeats& seats,
      std::chrono::milliseconds timeout) override {
    // These versions keep a pointer into the storage of the thread that made a
    // sum, and use it after that thread has ended.
    if (int nccl = 0;
        ncclGetVersion(&nccl) == ncclSuccess && nccl >= 22300 && nccl < 22600) {
      throw InputError(
          fmt::format("NCCL {} can crash when a job of several GPUs ends; "
                      "install NCCL 2.26 or newer",
                      LibraryVersion(nccl)));
    }
    std::vector<Context*> contexts;
    for (Gpu* gpu : gpus)
      contexts.push_back(&dynamic_cast<CudaGpu&>(*gpu).context());
    return JoinGroup(contexts, seats, timeout);
  }

 private:
  void Require(int index, int capability, std::string_view user,
               std::string_view remedy) const {
    const int found = capabilities_[index];
    if (found >= capability) return;
    throw InputError(
        fmt::format("GPU {} ({}) has compute capability {}.{}, and {} needs "
                    "{}.{} or more. {}",
                    index, models_[index], found / 10, found % 10, user,
                    capability / 10, capability % 10, remedy));
  }

  std::vector<std::string> models_, identities_;
  std::vector<int> capabilities_;
  DriverMutex driver_mutex_;
};

}  // namespace

std::unique_ptr<GpuPlatform> MakePlatform() {
  return std::make_unique<Platform>();
}

}  // namespace singa::cuda
