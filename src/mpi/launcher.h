// Whether mpirun, mpiexec or srun has started this process, and as which rank.

#ifndef SINGA_MPI_LAUNCHER_H_
#define SINGA_MPI_LAUNCHER_H_

#include <cstdint>
#include <optional>
#include <string>

namespace singa {

struct Launcher {
  // Gives nothing in a batch script, and in a Slurm step of one task, which may
  // be a shell. Throws InputError for a variable that is no number in range.
  static std::optional<Launcher> FromEnvironment();

  std::string name;  // The launcher's command.
  int rank = 0;
  int size = 1;
  // Whether MPI can start under it. srun lets it only with the right --mpi.
  bool serves_mpi = true;
  // The job ID, step ID and number of hosts are Slurm's.
  std::optional<int64_t> job_id{};
  int64_t step_id = 0;
  int64_t hosts = 1;
};

// What to tell a user whose mpirun has, unasked, bound its ranks to fewer CPUs
// than the host has for them.
std::optional<std::string> PinningWarning();

}  // namespace singa

#endif  // SINGA_MPI_LAUNCHER_H_
