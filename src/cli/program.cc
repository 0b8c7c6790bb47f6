#include "cli/program.h"

#include <cstdio>
#include <cstdlib>
#include <exception>
#include <new>
#include <stdexcept>

#include "base/lost_peer.h"
#include "cli/command_line.h"
#include "cli/console.h"
#include "cli/launch_context.h"
#include "cli/process.h"
#include "cli/run_on_hosts.h"
#include "inference/commands.h"
#include "train/commands/driver.h"
#include "train/support/devices.h"

namespace singa {
namespace {

// Carries out `command`. Returns 0, or the signal that stopped it.
int Execute(const CommandLine& command, Log& log, StopSignal& stop) {
  using Action = CommandLine::Action;
  const RunOptions& options = command.options;
  std::string text;
  switch (command.action) {
    case Action::kRun:
      if (!options.generate) return RunJob(options, log, stop);
      Generate(options, log);
      return 0;
    case Action::kInit:
      Init(command.init, log);
      return 0;
    case Action::kConvert:
      return RunConvert(command.convert, options, log, stop);
    case Action::kPredict:
      return Predict(command.input, command.output, options, log, stop);
    case Action::kExport:
      Export(command.output, options, log, stop);
      return 0;
    case Action::kConsole:
      text = RunConsole(command.console_command, options);
      break;
    case Action::kHelp:
      text = HelpText();
      break;
    case Action::kVersion:
      text = VersionText(options.load_gpus);
      break;
  }
  std::fputs(text.c_str(), stdout);
  return 0;
}

Verdict VerdictOn(const std::exception_ptr& failure) {
  try {
    std::rethrow_exception(failure);
  } catch (const InputError& error) {
    return {Verdict::kWrongInput, error.what()};
  } catch (const LostPeerError& error) {
    return {Verdict::kRunFailed,
            error.what() +
                std::string(". -resume continues from the newest checkpoint")};
  } catch (const std::runtime_error& error) {
    // A RunError, or the system's refusal of something such as a thread.
    return {Verdict::kRunFailed, error.what()};
  } catch (const std::bad_alloc&) {
    return {Verdict::kRunFailed,
            "out of memory; free some, or use a smaller batchsize. -check "
            "shows what the job needs"};
  }
}

}  // namespace

int RunProgram(const std::vector<std::string>& arguments, GpuLoader load_gpus,
               const UserTypes* user_types) {
  StopSignal& stop = PrepareProcess();
  Log log(stop);
  LaunchContext launch(log);
  const auto leave = [&](const std::exception_ptr& error) {
    return launch.Leave(VerdictOn(error), error);
  };
  try {
    // The rest of these arguments are for another program.
    if (arguments.size() > 1 && arguments[0] == "-console" &&
        arguments[1] == "run")
      return RunOnHosts({arguments.begin() + 2, arguments.end()}, log);
    launch.Find();
    CommandLine command = ParseCommandLine(arguments);
    ConfineNccl(
        command.options.host,
        !command.options.job_id && Launcher::FromEnvironment().has_value());
    command.options.load_gpus = load_gpus;
    command.options.user_types = user_types;
    command.options.give_up = [&](const std::exception_ptr& error) {
      std::_Exit(leave(error));
    };
    if (!launch.Take(command)) return 0;
    const int signal = Execute(command, log, stop);
    return launch.Leave({signal == 0 ? 0 : ExitStatusOfSignal(signal)});
  } catch (...) {
    return leave(std::current_exception());
  }
}

}  // namespace singa
