// The CPUs that a process may run on.

#ifndef SINGA_BASE_AFFINITY_H_
#define SINGA_BASE_AFFINITY_H_

#include <sched.h>

#include <vector>

namespace singa {

// The numbers of the CPUs that `process` (0 for this one) may run on, or none
// if the system does not tell.
inline std::vector<int> AllowedCpus(pid_t process = 0) {
  std::vector<int> cpus;
  cpu_set_t mask;
  if (sched_getaffinity(process, sizeof(mask), &mask) != 0) return cpus;
  for (int cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
    if (CPU_ISSET(cpu, &mask)) cpus.push_back(cpu);
  }
  return cpus;
}

}  // namespace singa

#endif  // SINGA_BASE_AFFINITY_H_
