// The ID of a job, and its entry in the console.

#ifndef SINGA_CLUSTER_REGISTRATION_H_
#define SINGA_CLUSTER_REGISTRATION_H_

#include <memory>

#include "cluster/cluster_runtime.h"
#include "cluster/launch.h"
#include "cluster/process_record.h"

namespace singa {

// A job that singa starts needs a ClusterRuntime for nothing else, so it goes
// on even if the runtime fails.
class Registration {
 public:
  // Announces the job. It leaves no thread behind. `request` must outlive this.
  // A job on other hosts waits longer for ZooKeeper.
  explicit Registration(const LaunchRequest& request, bool is_remote = false);

  [[nodiscard]] int64_t job_id() const { return job_id_; }

  // Shows these processes in the console while this lives, in place of those
  // of an earlier call.
  void List(const ProcessRecords& records);
  // Undoes List, and leaves no thread behind.
  void Unlist() { roster_.reset(); }

 private:
  const LaunchRequest& request_;
  int64_t job_id_ = 0;
  bool in_zookeeper_ = true;
  bool has_listed_ = false;
  std::unique_ptr<ClusterRuntime> runtime_;
  std::unique_ptr<Roster> roster_;
};

}  // namespace singa

#endif  // SINGA_CLUSTER_REGISTRATION_H_
