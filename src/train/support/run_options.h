// What the command line asks of a run.

#ifndef SINGA_TRAIN_SUPPORT_RUN_OPTIONS_H_
#define SINGA_TRAIN_SUPPORT_RUN_OPTIONS_H_

#include <cstdint>
#include <exception>
#include <functional>
#include <optional>
#include <string>

#include "tensor/gpu.h"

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

}  // namespace singa

#endif  // SINGA_TRAIN_SUPPORT_RUN_OPTIONS_H_
