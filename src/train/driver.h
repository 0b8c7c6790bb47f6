// Takes a job from its file to its end.

#ifndef SINGA_TRAIN_DRIVER_H_
#define SINGA_TRAIN_DRIVER_H_

#include <cstdint>
#include <exception>
#include <functional>
#include <optional>
#include <string>

#include "tensor/gpu.h"
#include "train/log.h"
#include "train/stop_signal.h"

namespace singa {

struct Launcher;
class Membership;
struct UserTypes;

struct GenerateRequest {
  int64_t length = 0;  // In bytes.
  std::string prompt;
  // Divides the scores before each draw. 0 always takes the best.
  double temperature = 1;
};

// What the command line asks for.
struct RunOptions {
  std::string job_path;
  std::string override_text;
  bool resume = false;
  bool test = false;   // Tests the trained model instead of training.
  bool check = false;  // Only checks what the run would use, and describes it.
  std::string graph_path;  // Where a check draws the net, if anywhere.
  std::string model_path;
  std::string settings_path;
  std::optional<int64_t> job_id;
  std::optional<int> rank{};
  std::string host;
  std::optional<GenerateRequest> generate{};  // In place of training.
  GpuLoader load_gpus = nullptr;
  const UserTypes* user_types = nullptr;
  // Both are null unless mpirun or srun has started this rank, and the second
  // unless the ranks have joined each other under MPI.
  const Launcher* launcher = nullptr;
  Membership* membership = nullptr;
  // As in LaunchRequest.
  std::function<void(const std::exception_ptr&)> give_up{};
};

// Returns 0, or the signal that stopped the run early. Throws InputError,
// before it has changed any file, and RunError. It may fork: see Launch.
int RunJob(const RunOptions& options, Log& log, StopSignal& stop);

}  // namespace singa

#endif  // SINGA_TRAIN_DRIVER_H_
