#include "cuda/stand_in/machine.h"

#include <bit>
#include <cmath>
#include <utility>

#include "device/cuda/platform.h"

void CUstream_st::Push(singa::stand_in::Task task) {
  if (capture != nullptr) {
    capture->tasks.push_back(std::move(task));
  } else {
    queue->tasks.push_back(std::move(task));
  }
}

singa::stand_in::Mark CUstream_st::End() const {
  return {queue, queue->finished + std::ssize(queue->tasks)};
}

namespace singa::stand_in {

bool Mark::Reach() const {
  while (queue != nullptr && queue->finished < position) {
    if (!queue->tasks.front()()) return false;
    queue->tasks.pop_front();
    ++queue->finished;
  }
  return true;
}

std::optional<int> Machine::Owner(const void* address, size_t bytes) const {
  const auto* const first = static_cast<const std::byte*>(address);
  auto found = blocks.upper_bound(first);
  if (found == blocks.begin()) return {};
  const auto& [start, block] = *--found;
  if (first + bytes > start + block.bytes) return {};
  return block.gpu;
}

bool Machine::Synchronize(int gpu) const {
  for (cudaStream_t stream : streams) {
    if (stream->gpu != gpu) continue;
    if (stream->capture != nullptr) stream->capture->is_valid = false;
    if (stream->capture != nullptr || !stream->End().Reach()) return false;
  }
  return true;
}

Machine& TheMachine() {
  static Machine machine;
  return machine;
}

int& CurrentGpu() {
  thread_local int gpu = 0;
  return gpu;
}

cudaError_t Launch(cudaStream_t stream, std::function<void()> kernel) {
  Machine& machine = TheMachine();
  if (!machine.streams.contains(stream) || stream->gpu != CurrentGpu())
    return cudaErrorInvalidResourceHandle;
  const bool faults = std::exchange(machine.faults_next_kernel, false);
  stream->Push([&machine, faults, gpu = stream->gpu, run = std::move(kernel)] {
    if (faults) machine.broken_gpus.insert(gpu);
    run();
    return true;
  });
  return cudaSuccess;
}

float Rounded(float value, int bits) {
  if (std::isnan(value)) return value;
  const int dropped = 23 - bits;
  const auto all = std::bit_cast<uint32_t>(value);
  const uint32_t up = all + (1U << (dropped - 1)) - 1 + (all >> dropped & 1);
  return std::bit_cast<float>(up >> dropped << dropped);
}

std::unique_ptr<GpuPlatform> Load() { return cuda::MakePlatform(); }

void Reset(const Hardware& hardware) {
  Machine& machine = TheMachine();
  const std::scoped_lock lock(machine.mutex);
  machine.hardware = hardware;
  machine.peers.clear();
  machine.calls.clear();
  machine.failing_calls.clear();
  machine.broken_gpus.clear();
  machine.faults_next_kernel = machine.stalls_sums = false;
  machine.spans_processes = false;
}

void FailNext(const std::string& name) {
  const std::scoped_lock lock(TheMachine().mutex);
  TheMachine().failing_calls.insert(name);
}

void FaultInNextKernel() {
  const std::scoped_lock lock(TheMachine().mutex);
  TheMachine().faults_next_kernel = true;
}

void StallSums() {
  const std::scoped_lock lock(TheMachine().mutex);
  TheMachine().stalls_sums = true;
}

int64_t Calls(const std::string& name) {
  const std::scoped_lock lock(TheMachine().mutex);
  return TheMachine().calls[name];
}

int64_t LiveAllocations() {
  const std::scoped_lock lock(TheMachine().mutex);
  return std::ssize(TheMachine().blocks);
}

}  // namespace singa::stand_in
