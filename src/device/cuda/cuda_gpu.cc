#include "device/cuda/cuda_gpu.h"

#include <fmt/core.h>

#include <numeric>
#include <utility>
#include <vector>

#include "base/lost_peer.h"
#include "base/text.h"
#include "device/cuda/graph.h"
#include "device/cuda/operations.h"

namespace singa::cuda {
namespace {

// `from` and `to` may be anywhere: addresses are unique across host and GPUs.
void QueueCopy(int gpu, const void* from, int64_t bytes, void* to,
               cudaStream_t stream) {
  if (bytes == 0) return;
  const cudaError_t status =
      cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, stream);
  if (status != cudaSuccess)
    Check(gpu, "cudaMemcpyAsync of " + BytesText(bytes), status);
}

class StreamCopy final : public Gpu::SideCopy {
 public:
  StreamCopy(Context& context, cudaStream_t side)
      : context_(context), side_(side), done_(NewEvent(context.gpu())) {}

  void Start(const void* device, int64_t bytes, void* pinned) override {
    const int gpu = context_.gpu();
    context_.Select();
    if (bytes == 0)
      return SINGA_CALL(gpu, cudaEventRecord, done_.get(), context_.stream());
    OrderAfter(gpu, context_.stream(), done_.get(), side_);
    QueueCopy(gpu, device, bytes, pinned, side_);
    SINGA_CALL(gpu, cudaEventRecord, done_.get(), side_);
  }

  bool IsDone() override { return context_.IsDone(done_.get()); }
  void Wait() override { context_.Wait(done_.get()); }

 private:
  Context& context_;
  cudaStream_t side_;
  Event done_;
};

// Lets `gpu` reach the memory of `peer`, if it can.
bool EnablePeerAccess(int gpu, int peer) {
  int can = 0;
  SINGA_CALL(gpu, cudaDeviceCanAccessPeer, &can, gpu, peer);
  if (can == 0) return false;
  SINGA_CALL(gpu, cudaSetDevice, gpu);
  const cudaError_t status = cudaDeviceEnablePeerAccess(peer, 0);
  if (status == cudaErrorTooManyPeers) return false;
  if (status != cudaErrorPeerAccessAlreadyEnabled)
    Check(gpu, "cudaDeviceEnablePeerAccess", status);
  return true;
}

// Behind an IOMMU or ACS, a pair may have peer access and yet get wrong bytes.
bool CopiesArrive(Context& own, int other) {
  std::vector<int32_t> sent(1 << 16);
  std::iota(sent.begin(), sent.end(), 1);
  const int64_t bytes = std::ssize(sent) * int64_t{sizeof(int32_t)};
  Context peer(other, own.precision(), own.driver_mutex());
  const auto copy = [bytes](Context& by, const void* from, void* to) {
    by.Select();
    QueueCopy(by.gpu(), from, bytes, to, by.stream());
    by.Drain(by.stream());
  };
  const Buffer source = own.Allocate(bytes);
  const Buffer far = peer.Allocate(bytes);
  const Buffer target = own.Allocate(bytes);
  peer.Drain(peer.stream());
  std::vector<int32_t> there(sent.size());
  std::vector<int32_t> back(sent.size());
  copy(own, sent.data(), source.get());
  copy(own, source.get(), far.get());
  copy(peer, far.get(), there.data());
  copy(own, far.get(), target.get());
  copy(own, target.get(), back.data());
  return there == sent && back == sent;
}

// Adds `operation`, the text of one, to the failures of `action`.
auto WithOperationInErrors(const std::string& operation, const auto& action) {
  try {
    return action();
  } catch (const RunError& error) {
    std::string_view text = error.what();
    if (text.ends_with('.')) text.remove_suffix(1);
    ThrowLike(error, fmt::format("{}. This was in {}.", text, operation));
  }
}

std::string TextOf(const Operation& operation) {
  return std::visit([](const auto& op) { return op.Text(); }, operation);
}

}  // namespace

CudaGpu::CudaGpu(int index, std::string model, Precision precision,
                 DriverMutex& driver_mutex)
    : model_(std::move(model)),
      context_(index, precision, driver_mutex),
      side_stream_(NewStream(index)),
      uploader_(context_) {}

std::string CudaGpu::Name() const {
  return fmt::format("GPU {} ({})", index(), model_);
}

void CudaGpu::Upload(const void* host, int64_t bytes, void* device) {
  uploader_.Upload(static_cast<const std::byte*>(host), bytes,
                   static_cast<std::byte*>(device));
}

void CudaGpu::Download(const void* device, int64_t bytes, void* host) {
  // A copy to pageable memory would wait too, but without a deadline.
  context_.Drain(context_.stream());
  Copy(device, bytes, host);
  context_.Drain(context_.stream());
}

bool CudaGpu::EnablePeer(int other) {
  const std::scoped_lock lock(context_.driver_mutex());
  return other == index() ||
         (EnablePeerAccess(index(), other) &&
          EnablePeerAccess(other, index()) && CopiesArrive(context_, other));
}

void CudaGpu::Copy(const void* from, int64_t bytes, void* to) {
  context_.Select();
  QueueCopy(index(), from, bytes, to, context_.stream());
}

std::unique_ptr<Gpu::SideCopy> CudaGpu::NewSideCopy() {
  return std::make_unique<StreamCopy>(context_, side_stream_.get());
}

Kernel CudaGpu::Prepare(const Operation& operation) {
  return Choose(TextOf(operation), [&] {
    return std::visit(
        [&](const auto& op) { return cuda::Prepare(op, context_); }, operation);
  });
}

Kernel CudaGpu::PrepareJoint(const Joint& joint) {
  return Choose(fmt::format("{} and {} more", TextOf(joint.operations.front()),
                            joint.operations.size() - 1),
                [&] { return cuda::Prepare(joint, context_); });
}

Kernel CudaGpu::Choose(const std::string& operation,
                       const std::function<Kernel()>& prepare) {
  Kernel kernel = WithOperationInErrors(operation, [&] {
    const std::scoped_lock lock(context_.driver_mutex());
    context_.Select();
    return prepare();
  });
  if (!kernel.run) return {};
  return {kernel.scratch_bytes,
          [this, operation, queue = std::move(kernel.run)](const Frame& frame) {
            WithOperationInErrors(operation, [&] {
              std::unique_lock lock(context_.driver_mutex());
              context_.Select();
              queue(frame);
              lock.unlock();
              if (waits_for_each_kernel_) context_.Drain(context_.stream());
            });
          }};
}

void CudaGpu::RunOneByOne(const std::vector<Kernel>& kernels,
                          const Frame& frame) {
  context_.Drain(context_.stream());  // Keeps earlier faults apart.
  waits_for_each_kernel_ = true;
  try {
    for (const Kernel& kernel : kernels) kernel.run(frame);
  } catch (...) {
    waits_for_each_kernel_ = false;
    throw;
  }
  waits_for_each_kernel_ = false;
}

Replay CudaGpu::Record(std::vector<Kernel> kernels,
                       std::span<void* const> addresses, std::byte* scratch) {
  if (kernels.empty()) return [](const StepState&) {};
  return
      [this, kernels = std::move(kernels), addresses, scratch, has_run = false,
       graph = std::shared_ptr<Graph>()](const StepState& state) mutable {
        const Frame frame{addresses, scratch, state};
        if (!has_run) {
          RunOneByOne(kernels, frame);
          has_run = true;
          return;
        }
        context_.Select();
        context_.Publish(state);
        if (graph == nullptr) {
          graph = std::make_shared<Graph>(context_, [&] {
            for (const Kernel& kernel : kernels) kernel.run(frame);
          });
        }
        graph->Launch();
      };
}

void CudaGpu::Synchronize() {
  context_.Drain(context_.stream());
  context_.Drain(side_stream_.get());
}

}  // namespace singa::cuda
