// Turns flags into a run, and its end into an exit status.

#ifndef SINGA_CLI_PROGRAM_H_
#define SINGA_CLI_PROGRAM_H_

#include <string>
#include <vector>

#include "tensor/gpu.h"

namespace singa {

struct UserTypes;

// All of `main`. `arguments` lacks the program's name.
int RunProgram(const std::vector<std::string>& arguments, GpuLoader load_gpus,
               const UserTypes* user_types = nullptr);

}  // namespace singa

#endif  // SINGA_CLI_PROGRAM_H_
