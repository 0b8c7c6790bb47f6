#include "cli/program.h"

#include <cstdio>
#include <cstdlib>
#include <exception>
#include <new>
#include <stdexcept>

#include "base/error.h"
#include "cli/command_line.h"
#include "cli/console.h"
#include "cli/process.h"
#include "train/driver.h"

namespace singa {
namespace {

constexpr int kRunFailed = 1;
constexpr int kWrongInput = 2;

int Execute(const CommandLine& command, Log& log, StopSignal& stop) {
  using Action = CommandLine::Action;
  if (command.action == Action::kRun) {
    const int signal = RunJob(command.options, log, stop);
    return signal == 0 ? 0 : ExitStatusOfSignal(signal);
  }
  std::string text;
  if (command.action == Action::kConsole) {
    text = RunConsole(command.console_command, command.options);
  } else {
    text = command.action == Action::kHelp
               ? HelpText()
               : VersionText(command.options.load_gpus);
  }
  std::fputs(text.c_str(), stdout);
  return 0;
}

// Prints the error, and returns the exit status.
int Report(const std::exception_ptr& failure, Log& log) {
  const auto fail = [&](int status, const std::string& message) {
    log.Plain("singa: error: " + message);
    return status;
  };
  try {
    std::rethrow_exception(failure);
  } catch (const InputError& error) {
    return fail(kWrongInput, error.what());
  } catch (const std::runtime_error& error) {
    // A RunError, or the system's refusal of something such as a thread.
    return fail(kRunFailed, error.what());
  } catch (const std::bad_alloc&) {
    return fail(kRunFailed,
                "out of memory; free some, or use a smaller batchsize. -check "
                "shows what the job needs");
  }
}

}  // namespace

int RunProgram(const std::vector<std::string>& arguments, GpuLoader load_gpus,
               const UserTypes* user_types) {
  StopSignal& stop = PrepareProcess();
  Log log;
  try {
    CommandLine command = ParseCommandLine(arguments);
    command.options.load_gpus = load_gpus;
    command.options.user_types = user_types;
    command.options.give_up = [&](const std::exception_ptr& error) {
      std::_Exit(Report(error, log));
    };
    return Execute(command, log, stop);
  } catch (...) {
    return Report(std::current_exception(), log);
  }
}

}  // namespace singa
