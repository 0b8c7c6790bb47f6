// The stand-in for the CUDA runtime.

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <new>
#include <thread>
#include <utility>

#include "cuda/stand_in/machine.h"

struct CUevent_st {
  int gpu;
  bool is_timed;
  singa::stand_in::Mark mark{};
  bool was_asked = false;
};

struct CUgraphExec_st {
  std::vector<singa::stand_in::Task> tasks;
};

namespace singa::stand_in {
namespace {

constexpr std::align_val_t kAlignment{256};

// The stream that this thread is capturing.
thread_local cudaStream_t capturing = nullptr;

cudaError_t Runtime(const std::string& name, const auto& body) {
  return Call(name, cudaErrorUnknown, body);
}

// Wraps the calls that a thread may not make while it captures.
cudaError_t Uncapturable(const std::string& name, const auto& body) {
  return Runtime(name, [&]() -> cudaError_t {
    if (capturing == nullptr) return body();
    capturing->capture->is_valid = false;
    return cudaErrorStreamCaptureUnsupported;
  });
}

cudaError_t Health(int gpu) {
  return TheMachine().broken_gpus.contains(gpu) ? cudaErrorIllegalAddress
                                                : cudaSuccess;
}

cudaError_t BlockUntil(const Mark& mark, int gpu) {
  const auto deadline =
      std::chrono::steady_clock::now() + std::chrono::minutes(1);
  do {
    if (mark.Reach()) return Health(gpu);
    std::this_thread::yield();
  } while (TheMachine().spans_processes &&
           std::chrono::steady_clock::now() < deadline);
  std::fputs("A CUDA call would block for ever.\n", stderr);
  std::abort();
}

bool IsGpu(int gpu) { return gpu >= 0 && gpu < TheMachine().hardware.gpus; }

size_t FreeBytes(int gpu) {
  size_t free = TheMachine().hardware.memory_bytes;
  for (const auto& [start, block] : TheMachine().blocks)
    free -= block.gpu == gpu ? block.bytes : 0;
  return free;
}

cudaError_t Allocate(void** address, size_t bytes, int gpu) {
  if (bytes > FreeBytes(gpu)) return cudaErrorMemoryAllocation;
  *address = std::memset(::operator new(bytes, kAlignment), 0xff, bytes);
  TheMachine().blocks[static_cast<std::byte*>(*address)] = {gpu, bytes};
  return cudaSuccess;
}

cudaError_t Free(void* address, bool pinned) {
  Machine& machine = TheMachine();
  const auto found = machine.blocks.find(static_cast<std::byte*>(address));
  if (found == machine.blocks.end() || (found->second.gpu == kPinned) != pinned)
    return cudaErrorInvalidValue;
  for (cudaStream_t stream : machine.streams)
    BlockUntil(stream->End(), stream->gpu);
  machine.blocks.erase(found);
  ::operator delete(address, kAlignment);
  return cudaSuccess;
}

bool Fits(cudaMemcpyKind kind, bool from_gpu, bool to_gpu) {
  if (kind == cudaMemcpyDefault) return true;
  if (!from_gpu)
    return kind == (to_gpu ? cudaMemcpyHostToDevice : cudaMemcpyHostToHost);
  return kind == (to_gpu ? cudaMemcpyDeviceToDevice : cudaMemcpyDeviceToHost);
}

}  // namespace

// The names of the parameters are ours, not the header's.
// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
extern "C" {

const char* cudaGetErrorName(cudaError_t error) {
  return error == cudaErrorIllegalAddress ? "cudaErrorIllegalAddress"
                                          : "cudaErrorOther";
}

const char* cudaGetErrorString(cudaError_t error) {
  thread_local std::string text;
  text = "runtime error " + std::to_string(error);
  return text.c_str();
}

cudaError_t cudaDriverGetVersion(int* version) {
  *version = TheMachine().hardware.driver;
  return cudaSuccess;
}

cudaError_t cudaGetDeviceCount(int* count) {
  return Runtime(__func__, [&] {
    const Hardware& hardware = TheMachine().hardware;
    if (hardware.driver < CUDART_VERSION) return cudaErrorInsufficientDriver;
    if (hardware.gpus == 0) return cudaErrorNoDevice;
    *count = hardware.gpus;
    return cudaSuccess;
  });
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int gpu) {
  return Runtime(__func__, [&] {
    if (!IsGpu(gpu)) return cudaErrorInvalidDevice;
    *properties = {};
    std::snprintf(properties->name, sizeof(properties->name), "stand-in");
    properties->uuid.bytes[0] = static_cast<char>(gpu);
    properties->major = TheMachine().hardware.capability / 10;
    properties->minor = TheMachine().hardware.capability % 10;
    return cudaSuccess;
  });
}

cudaError_t cudaSetDevice(int gpu) {
  return Runtime(__func__, [&] {
    if (!IsGpu(gpu)) return cudaErrorInvalidDevice;
    CurrentGpu() = gpu;
    return cudaSuccess;
  });
}

cudaError_t cudaDeviceSynchronize() {
  return Uncapturable(__func__, [] {
    return TheMachine().Synchronize(CurrentGpu())
               ? Health(CurrentGpu())
               : cudaErrorStreamCaptureUnsupported;
  });
}

cudaError_t cudaDeviceCanAccessPeer(int* can, int gpu, int peer) {
  return Runtime(__func__, [&] {
    if (!IsGpu(gpu) || !IsGpu(peer)) return cudaErrorInvalidDevice;
    *can = gpu != peer && TheMachine().hardware.peer_access ? 1 : 0;
    return cudaSuccess;
  });
}

cudaError_t cudaDeviceEnablePeerAccess(int peer, unsigned flags) {
  return Uncapturable(__func__, [&] {
    if (flags != 0) return cudaErrorInvalidValue;
    if (peer == CurrentGpu() || !TheMachine().hardware.peer_access)
      return cudaErrorInvalidDevice;
    return TheMachine().peers.emplace(CurrentGpu(), peer).second
               ? cudaSuccess
               : cudaErrorPeerAccessAlreadyEnabled;
  });
}

cudaError_t cudaMemGetInfo(size_t* free, size_t* total) {
  return Runtime(__func__, [&] {
    *free = FreeBytes(CurrentGpu());
    *total = TheMachine().hardware.memory_bytes;
    return cudaSuccess;
  });
}

cudaError_t cudaMalloc(void** address, size_t bytes) {
  return Uncapturable(__func__,
                      [&] { return Allocate(address, bytes, CurrentGpu()); });
}

cudaError_t cudaHostAlloc(void** address, size_t bytes, unsigned /*flags*/) {
  return Uncapturable(__func__,
                      [&] { return Allocate(address, bytes, kPinned); });
}

cudaError_t cudaFree(void* address) {
  return Uncapturable(__func__, [&] { return Free(address, false); });
}

cudaError_t cudaFreeHost(void* address) {
  return Uncapturable(__func__, [&] { return Free(address, true); });
}

cudaError_t cudaMemsetAsync(void* to, int value, size_t bytes,
                            cudaStream_t stream) {
  return Runtime(__func__, [&] {
    if (TheMachine().Owner(to, bytes) != stream->gpu)
      return cudaErrorInvalidValue;
    return Launch(stream, [=] { std::memset(to, value, bytes); });
  });
}

cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t bytes,
                            cudaMemcpyKind kind, cudaStream_t stream) {
  return Runtime(__func__, [&] {
    const Machine& machine = TheMachine();
    const std::optional<int> source = machine.Owner(from, 1);
    const std::optional<int> target = machine.Owner(to, 1);
    if (source != machine.Owner(from, bytes) ||
        target != machine.Owner(to, bytes) ||
        !Fits(kind, source.value_or(kPinned) != kPinned,
              target.value_or(kPinned) != kPinned)) {
      return cudaErrorInvalidValue;
    }
    const bool arrives = machine.hardware.peer_copies_arrive ||
                         source == target ||
                         source.value_or(kPinned) == kPinned ||
                         target.value_or(kPinned) == kPinned;
    stream->Push([=] {
      if (arrives) std::memcpy(to, from, bytes);
      return true;
    });
    // With pageable memory the call may block.
    return source && target ? cudaSuccess
                            : BlockUntil(stream->End(), stream->gpu);
  });
}

cudaError_t cudaStreamCreateWithPriority(cudaStream_t* stream,
                                         unsigned /*flags*/, int /*priority*/) {
  return Runtime(__func__, [&] {
    *stream = new CUstream_st{CurrentGpu(), std::make_shared<Queue>(), nullptr};
    TheMachine().streams.insert(*stream);
    return cudaSuccess;
  });
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
  return Runtime(__func__, [&] {
    BlockUntil(stream->End(), stream->gpu);
    TheMachine().streams.erase(stream);
    delete stream;
    return cudaSuccess;
  });
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  return Uncapturable(__func__,
                      [&] { return BlockUntil(stream->End(), stream->gpu); });
}

cudaError_t cudaStreamQuery(cudaStream_t stream) {
  return Uncapturable(__func__, [&] {
    return stream->End().Reach() ? Health(stream->gpu) : cudaErrorNotReady;
  });
}

cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event,
                                unsigned /*flags*/) {
  return Runtime(__func__, [&] {
    if (stream->capture != nullptr) return cudaErrorStreamCaptureIsolation;
    stream->Push([mark = event->mark] { return mark.Reach(); });
    return cudaSuccess;
  });
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned flags) {
  return Runtime(__func__, [&] {
    *event =
        new CUevent_st{CurrentGpu(), (flags & cudaEventDisableTiming) == 0};
    return cudaSuccess;
  });
}

cudaError_t cudaEventDestroy(cudaEvent_t event) {
  return Runtime(__func__, [&] {
    delete event;
    return cudaSuccess;
  });
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  return Runtime(__func__, [&] {
    if (event->gpu != stream->gpu) return cudaErrorInvalidResourceHandle;
    // Legal, but then the host could not wait for the event.
    if (stream->capture != nullptr) return cudaErrorCapturedEvent;
    *event = {event->gpu, event->is_timed, stream->End()};
    return cudaSuccess;
  });
}

cudaError_t cudaEventQuery(cudaEvent_t event) {
  return Uncapturable(__func__, [&] {
    const Mark& mark = event->mark;
    // Unfinished work is never ready the first time.
    const bool is_early = !std::exchange(event->was_asked, true) &&
                          mark.queue != nullptr &&
                          mark.queue->finished < mark.position;
    return !is_early && mark.Reach() ? Health(event->gpu) : cudaErrorNotReady;
  });
}

// Every stretch takes a millisecond.
cudaError_t cudaEventElapsedTime(float* milliseconds, cudaEvent_t begin,
                                 cudaEvent_t end) {
  return Uncapturable(__func__, [&] {
    for (cudaEvent_t event : {begin, end}) {
      const Mark& mark = event->mark;
      if (!event->is_timed || mark.queue == nullptr)
        return cudaErrorInvalidResourceHandle;
      if (mark.queue->finished < mark.position) return cudaErrorNotReady;
    }
    *milliseconds = 1;
    return cudaSuccess;
  });
}

cudaError_t cudaEventSynchronize(cudaEvent_t event) {
  return Uncapturable(__func__,
                      [&] { return BlockUntil(event->mark, event->gpu); });
}

cudaError_t cudaStreamBeginCapture(cudaStream_t stream,
                                   cudaStreamCaptureMode mode) {
  return Uncapturable(__func__, [&] {
    if (mode != cudaStreamCaptureModeThreadLocal) return cudaErrorNotSupported;
    if (stream->capture != nullptr) return cudaErrorIllegalState;
    stream->capture = std::make_unique<CUgraph_st>();
    capturing = stream;
    return cudaSuccess;
  });
}

cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t* graph) {
  return Runtime(__func__, [&] {
    if (capturing != stream) return cudaErrorStreamCaptureWrongThread;
    capturing = nullptr;
    std::unique_ptr<CUgraph_st> captured = std::move(stream->capture);
    *graph = captured->is_valid ? captured.release() : nullptr;
    return *graph != nullptr ? cudaSuccess : cudaErrorStreamCaptureInvalidated;
  });
}

cudaError_t cudaGraphInstantiate(cudaGraphExec_t* executable, cudaGraph_t graph,
                                 unsigned long long /*flags*/) {
  return Uncapturable(__func__, [&] {
    *executable = new CUgraphExec_st{graph->tasks};
    return cudaSuccess;
  });
}

cudaError_t cudaGraphUpload(cudaGraphExec_t /*executable*/,
                            cudaStream_t /*stream*/) {
  return Uncapturable(__func__, [] { return cudaSuccess; });
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t executable, cudaStream_t stream) {
  return Uncapturable(__func__, [&] {
    for (const Task& task : executable->tasks) stream->Push(task);
    return cudaSuccess;
  });
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph) {
  delete graph;
  return cudaSuccess;
}

cudaError_t cudaGraphExecDestroy(cudaGraphExec_t executable) {
  delete executable;
  return cudaSuccess;
}

}  // extern "C"
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

}  // namespace singa::stand_in
