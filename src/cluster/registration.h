// The ID of a job on one host, and its entry in the console.

#ifndef SINGA_CLUSTER_REGISTRATION_H_
#define SINGA_CLUSTER_REGISTRATION_H_

#include <sys/types.h>

#include <memory>
#include <vector>

#include "cluster/cluster_runtime.h"
#include "cluster/launch.h"

namespace singa {

// A job on one host needs a ClusterRuntime for nothing else, so it goes on even
// if the runtime fails.
class Registration {
 public:
  // Announces the job. It leaves no thread behind. `request` must outlive this.
  explicit Registration(const LaunchRequest& request);

  [[nodiscard]] int64_t job_id() const { return job_id_; }

  // Shows these processes, by rank, in the console while this lives.
  // `launcher_pid` is as in RestartContext. With `evicts`, they take the place
  // of any that are listed.
  void List(const std::vector<pid_t>& pids, pid_t launcher_pid,
            bool evicts = false);
  // Undoes List, and leaves no thread behind.
  void Unlist() { roster_.reset(); }

 private:
  void Use(std::unique_ptr<ClusterRuntime> runtime);
  void UseLocal();
  void Claim(const std::vector<pid_t>& pids, pid_t launcher_pid, bool evicts);
  void Warn(std::string_view problem) const;

  const LaunchRequest& request_;
  int64_t job_id_ = 0;
  bool in_zookeeper_ = true;
  std::unique_ptr<ClusterRuntime> runtime_;
  std::unique_ptr<Roster> roster_;
};

}  // namespace singa

#endif  // SINGA_CLUSTER_REGISTRATION_H_
