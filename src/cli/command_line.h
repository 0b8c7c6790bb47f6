// The flags of the singa executable.

#ifndef SINGA_CLI_COMMAND_LINE_H_
#define SINGA_CLI_COMMAND_LINE_H_

#include <string>
#include <vector>

#include "cli/convert.h"
#include "init/init.h"
#include "train/support/run_options.h"

namespace singa {

struct CommandLine {
  enum class Action {
    kRun,
    kInit,
    kConsole,
    kConvert,
    kPredict,
    kExport,
    kHelp,
    kVersion
  };

  Action action = Action::kRun;
  RunOptions options;
  std::string console_command{};
  InitRequest init{};
  ConvertRequest convert{};
  std::string input{};   // The data that kPredict reads.
  std::string output{};  // The file that kPredict or kExport writes.
};

// `arguments` lacks the program's name. Throws InputError.
CommandLine ParseCommandLine(const std::vector<std::string>& arguments);

std::string HelpText();
std::string VersionText(GpuLoader load_gpus);

}  // namespace singa

#endif  // SINGA_CLI_COMMAND_LINE_H_
