#include "mpi/launcher.h"

#include <fmt/core.h>
#include <unistd.h>

#include <charconv>
#include <cstdlib>
#include <string_view>

#include "base/affinity.h"
#include "base/error.h"

namespace singa {
namespace {

bool IsSet(const char* variable) { return std::getenv(variable) != nullptr; }

std::optional<int64_t> NumberIn(const char* variable, int64_t least = 0,
                                int64_t most = UINT32_MAX) {
  const char* const value = std::getenv(variable);
  if (value == nullptr) return std::nullopt;
  const std::string_view text(value);
  int64_t number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  if (error == std::errc() && end == text.end() && number >= least &&
      number <= most)
    return number;
  throw InputError(
      fmt::format("the launcher's variable {} is \"{}\", but must be a number "
                  "from {} to {}; unset it, and let mpirun or srun set it",
                  variable, text, least, most));
}

std::optional<Launcher> Read(const char* name, const char* rank_variable,
                             const char* size_variable) {
  const std::optional<int64_t> size = NumberIn(size_variable, 1, INT32_MAX);
  if (!size) return std::nullopt;
  const std::optional<int64_t> rank = NumberIn(rank_variable, 0, *size - 1);
  if (!rank) return std::nullopt;
  return Launcher{.name = name,
                  .rank = static_cast<int>(*rank),
                  .size = static_cast<int>(*size),
                  .job_id = NumberIn("SLURM_JOB_ID")};
}

}  // namespace

// Inside an allocation, mpirun and mpiexec start their own helpers with srun.
// So Slurm's variables count only where no others contradict them.
std::optional<Launcher> Launcher::FromEnvironment() {
  if (auto mpirun =
          Read("mpirun", "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"))
    return mpirun;
  std::optional<Launcher> srun =
      Read("srun", "SLURM_PROCID", "SLURM_STEP_NUM_TASKS");
  std::optional<Launcher> mpiexec = Read("mpiexec", "PMI_RANK", "PMI_SIZE");
  if (mpiexec && !(srun && srun->size == mpiexec->size)) return mpiexec;
  if (!srun || srun->size == 1) return std::nullopt;
  // The first task of srun --pty is a shell. A step that it starts inherits the
  // variable.
  if (IsSet("SLURM_PTY_PORT") && srun->rank == 0 &&
      NumberIn("SLURM_TASK_PID") != getpid())
    return std::nullopt;
  srun->serves_mpi = IsSet("PMIX_RANK") || IsSet("PMI_RANK");
  srun->step_id = NumberIn("SLURM_STEP_ID").value_or(0);
  srun->hosts = NumberIn("SLURM_STEP_NUM_NODES").value_or(1);
  return srun;
}

std::optional<std::string> PinningWarning() {
  // Open MPI 5 starts ranks through PRRTE, which does not say whether it has
  // bound them.
  if (!(IsSet("OMPI_MCA_orte_bound_at_launch") || IsSet("PRTE_LAUNCHED")) ||
      IsSet("OMPI_MCA_hwloc_base_binding_policy"))
    return std::nullopt;
  const int64_t ranks = NumberIn("OMPI_COMM_WORLD_LOCAL_SIZE", 1).value_or(1);
  const int64_t own = std::ssize(AllowedCpus());
  const int64_t all = std::ssize(AllowedCpus(getppid()));
  if (own >= all / ranks) return std::nullopt;
  return fmt::format(
      "mpirun has bound this rank to {} of the host's {} CPUs, which leaves "
      "some idle; add --bind-to none",
      own, all);
}

}  // namespace singa
