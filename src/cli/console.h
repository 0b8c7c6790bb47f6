// The commands of -console, which serve the scripts in bin/.

#ifndef SINGA_CLI_CONSOLE_H_
#define SINGA_CLI_CONSOLE_H_

#include <string>

#include "train/support/run_options.h"

namespace singa {

// Returns the command's output. Throws InputError and RunError.
std::string RunConsole(const std::string& command, const RunOptions& options);

}  // namespace singa

#endif  // SINGA_CLI_CONSOLE_H_
