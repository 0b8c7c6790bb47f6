// The state that the stand-in's libraries share.

#ifndef SINGA_TEST_CUDA_STAND_IN_MACHINE_H_
#define SINGA_TEST_CUDA_STAND_IN_MACHINE_H_

#include <cuda_runtime_api.h>

#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "cuda/stand_in/stand_in.h"

namespace singa::stand_in {

// Work on a stream. It returns false if it cannot finish yet.
using Task = std::function<bool()>;

struct Queue {
  std::deque<Task> tasks;
  int64_t finished = 0;
};

// A place in a stream.
struct Mark {
  // Runs the work up to the mark, and what that depends on. False if that is
  // stalled.
  [[nodiscard]] bool Reach() const;

  std::shared_ptr<Queue> queue;
  int64_t position = 0;
};

inline constexpr int kPinned = -1;

struct Block {
  int gpu;
  size_t bytes;
};

struct Machine {
  // The GPU, or kPinned, if one allocation holds all these bytes.
  [[nodiscard]] std::optional<int> Owner(const void* address,
                                         size_t bytes) const;
  // As cudaDeviceSynchronize, which is illegal while any thread captures.
  [[nodiscard]] bool Synchronize(int gpu) const;

  std::recursive_mutex mutex;
  Hardware hardware;
  std::map<const std::byte*, Block> blocks;
  std::set<cudaStream_t> streams;
  std::set<std::pair<int, int>> peers;
  std::map<std::string, int64_t> calls;
  std::set<std::string> failing_calls;
  std::set<int> broken_gpus;
  bool faults_next_kernel = false;
  bool stalls_sums = false;
  bool spans_processes = false;  // Whether work may await another process.
};

Machine& TheMachine();
int& CurrentGpu();

// Every function of the libraries runs as the `body` of a Call.
template <typename Status>
Status Call(const std::string& name, Status failure, const auto& body) {
  Machine& machine = TheMachine();
  const std::scoped_lock lock(machine.mutex);
  ++machine.calls[name];
  return machine.failing_calls.erase(name) > 0 ? failure : body();
}

// Queues or captures a kernel on a stream of the current GPU.
cudaError_t Launch(cudaStream_t stream, std::function<void()> kernel);

// `value` with only the first `bits` bits of its fraction.
float Rounded(float value, int bits);
inline constexpr int kTf32Bits = 10;
inline constexpr int kBfloat16Bits = 7;

}  // namespace singa::stand_in

struct CUgraph_st {
  std::vector<singa::stand_in::Task> tasks;
  bool is_valid = true;
};

struct CUstream_st {
  void Push(singa::stand_in::Task task);
  [[nodiscard]] singa::stand_in::Mark End() const;

  int gpu;
  std::shared_ptr<singa::stand_in::Queue> queue;
  std::unique_ptr<CUgraph_st> capture;
};

#endif  // SINGA_TEST_CUDA_STAND_IN_MACHINE_H_
