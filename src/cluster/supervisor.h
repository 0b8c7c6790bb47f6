// The loop that runs a RestartPolicy on real hosts.

#ifndef SINGA_CLUSTER_SUPERVISOR_H_
#define SINGA_CLUSTER_SUPERVISOR_H_

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "cluster/launch.h"
#include "cluster/process_record.h"
#include "cluster/signal_queue.h"

namespace singa {

// The supervisor's end of a host. Its first event is the result of its
// preflight. The destructor ends the host's ranks.
class HostLink {
 public:
  virtual ~HostLink() = default;
  virtual void Send(const wire::Command& command) = 0;
  virtual std::vector<wire::Event> TakeEvents() = 0;
  // Why the host is lost, if it is and has no events left.
  virtual std::optional<wire::Failure> Problem() { return std::nullopt; }
  virtual void AddTo(std::vector<pollfd>& watched) const = 0;
};

// Where a supervisor's ranks run.
struct Hosts {
  std::vector<std::string> lines{"localhost"};  // Those of the hostfile.
  // Reads the lines again, for an elastic job. Throws InputError.
  std::function<std::vector<std::string>()> reread{};
  // Reaches a host. `predecessors` are as in wire::Preflight.
  std::function<std::unique_ptr<HostLink>(
      const std::string& host, bool needs_data,
      const ProcessRecords& predecessors, const SignalQueue& signals)>
      connect{};
  // Whether `connect` forks ranks from this process, which must then have no
  // other thread.
  bool forks = false;
  // Called with the job's processes whenever they have changed.
  std::function<void(const ProcessRecords&)> on_processes{};
};

// Starts the job's ranks, passes stop signals on to them, restarts those that
// are lost, and waits. Returns and throws as RestartPolicy::Result does.
int Supervise(const LaunchRequest& request, const Hosts& hosts);

}  // namespace singa

#endif  // SINGA_CLUSTER_SUPERVISOR_H_
