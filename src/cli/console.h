// The commands of -console, which serve the scripts in bin/.

#ifndef SINGA_CLI_CONSOLE_H_
#define SINGA_CLI_CONSOLE_H_

#include <string>

#include "config/job.h"
#include "train/support/run_options.h"

namespace singa {

// Parses a job that may be meant for a user's program, as with
// `singa-run.sh -exec`. Throws InputError.
Job ParseAnyProgramsJob(const std::string& text, const std::string& path,
                        const std::string& override_text);

// Returns the command's output. Throws InputError and RunError.
std::string RunConsole(const std::string& command, const RunOptions& options);

}  // namespace singa

#endif  // SINGA_CLI_CONSOLE_H_
