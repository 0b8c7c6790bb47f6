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

// How a token is drawn from logits. The members apply in this order.
struct Sampling {
  double temperature = 1;  // Divides the logits. 0 takes the likeliest token.
  int64_t top_k = 0;       // If not 0, only so many of the likeliest count.
  double top_p = 1;        // Only the fewest count that have this probability.
};

struct GenerateRequest {
  int64_t length = 0;  // The most tokens, or for a kCharRNN bytes.
  std::string prompt;
  std::optional<std::string> system{};  // A conversation's system message.
  Sampling sampling{};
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
  // Generates text in place of training.
  std::optional<GenerateRequest> generate{};
  GpuLoader load_gpus = nullptr;
  const UserTypes* user_types = nullptr;
  // `launcher` is null unless mpirun or srun has started this rank.
  // `membership` is null unless the ranks have joined each other under MPI, or
  // singa-run.sh has started this one.
  const Launcher* launcher = nullptr;
  Membership* membership = nullptr;
  // See LaunchRequest::give_up.
  std::function<void(const std::exception_ptr&)> give_up{};
};

}  // namespace singa

#endif  // SINGA_TRAIN_SUPPORT_RUN_OPTIONS_H_
