#include "cli/launch_context.h"

#include <fmt/core.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <chrono>
#include <climits>
#include <cstdio>
#include <cstdlib>
#include <thread>

#include "base/error.h"
#include "cli/process.h"
#include "mpi/library.h"

namespace singa {
namespace {

bool Trains(const CommandLine& command) {
  const RunOptions& options = command.options;
  return command.action == CommandLine::Action::kRun && !options.test &&
         !options.check && !options.generate;
}

// The tasks of one host can meet as ranks that were started by hand do.
void JoinWithoutMpi(const Launcher& srun, RunOptions& options) {
  if (srun.hosts > 1) {
    throw InputError(fmt::format(
        "srun has started {} tasks on {} hosts without MPI, so they cannot "
        "find each other. Add --mpi=pmix (`srun --mpi=list` shows the "
        "choices), or use mpirun in the allocation",
        srun.size, srun.hosts));
  }
  // The steps of one Slurm job may run side by side.
  constexpr int64_t kMostSteps = 100000;
  options.job_id =
      srun.job_id.value_or(0) * kMostSteps + srun.step_id % kMostSteps;
}

const MpiModule& LoadMpiFor(const Launcher& launcher) try {
  return LoadMpi();
} catch (const InputError& error) {
  throw InputError(
      fmt::format("{0} has started singa, but {1}. Install MPI and build "
                  "again, or run singa without {0}",
                  launcher.name, error.what()));
}

}  // namespace

void LaunchContext::Find() { launcher_ = Launcher::FromEnvironment(); }

bool LaunchContext::Take(CommandLine& command) {
  RunOptions& options = command.options;
  if (const char* socket = std::getenv(kSupervisorVariable);
      socket != nullptr && options.job_id &&
      command.action == CommandLine::Action::kRun) {
    const auto number = static_cast<int>(std::strtol(socket, nullptr, 10));
    if (isfdtype(number, S_IFSOCK) != 1) {
      throw InputError(fmt::format(
          "the program that -exec names has closed descriptor {}, "
          "which leads to singa-run.sh; keep it open, or exec singa",
          number));
    }
    options.membership = &supervised_.emplace(number, options.give_up);
    if (supervised_->info().elastic_size() > 0) CatchResizeSignal();
  }
  if (options.job_id || command.action == CommandLine::Action::kConsole)
    launcher_.reset();
  if (!launcher_) return true;
  const Launcher& launcher = *launcher_;
  if (!Trains(command)) return launcher.rank == 0;
  options.launcher = &launcher;
  options.rank = launcher.rank;
  if (!launcher.serves_mpi) {
    JoinWithoutMpi(launcher, options);
  } else if (launcher.size > 1) {
    JoinMpi(launcher, options);
  }
  return true;
}

void LaunchContext::JoinMpi(const Launcher& launcher, RunOptions& options) {
  needs_mpi_ = true;
  MpiMembership& mpi =
      mpi_.emplace(LoadMpiFor(launcher), launcher, options.give_up);
  options.membership = &mpi;
  options.rank = mpi.rank();
  if (mpi.info().one_host() || options.host != "localhost") return;
  std::array<char, HOST_NAME_MAX + 1> name{};
  gethostname(name.data(), HOST_NAME_MAX);
  options.host = name.data();
}

int LaunchContext::Leave(const Verdict& verdict,
                         const std::exception_ptr& failure) {
  if (failure && supervised_ && supervised_->Report(failure))
    return verdict.status;
  const auto report = [&](const std::string& error) {
    log_.Plain("singa: error: " + error);
  };
  if (mpi_) {
    const int status = mpi_->Conclude(verdict, report);
    if (status != Verdict::kRunFailed && status != Verdict::kWrongInput)
      return status;
    // MPI is still running, and would race with the handlers of an exit.
    std::fflush(nullptr);
    std::_Exit(status);
  }
  if (verdict.error.empty()) return verdict.status;
  if (launcher_ && launcher_->rank != 0) {
    // Rank 0 has the same flags and files. The launcher returns its status, and
    // might kill it for ours before it has spoken.
    if (!needs_mpi_ && verdict.status == Verdict::kWrongInput) return 0;
    // Rank 0 may be without MPI too, and then the launcher ends this wait.
    if (needs_mpi_) std::this_thread::sleep_for(std::chrono::seconds(10));
  }
  report(verdict.error);
  return verdict.status;
}

}  // namespace singa
