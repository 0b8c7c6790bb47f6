// A supervisor's agent on a host, and the supervisor's link to it.

#ifndef SINGA_CLUSTER_AGENT_H_
#define SINGA_CLUSTER_AGENT_H_

#include <functional>
#include <memory>
#include <string>

#include "cluster/supervisor.h"

namespace singa {

using PreflightCheck =
    std::function<wire::Preflight::Result(const wire::Preflight&)>;

// Serves a supervisor on standard input and output. Once that is gone, the
// ranks get SIGTERM, and ten seconds for a checkpoint. Throws RunError.
void RunAgent(const PreflightCheck& check);

// How a supervisor uses one host.
struct AgentRequest {
  // Commands for bash, which end by executing the agent.
  std::string script;
  wire::Preflight preflight;
  bool is_quiet = false;  // ssh does not say why it fails.
  // The problems in the preflight's result, a line for each.
  std::function<std::vector<std::string>(const wire::Preflight::Result&)> judge;
  // Adds the command line and the job to a `start`.
  std::function<void(wire::Command& start)> complete;
};

// Runs the script on the preflight's host, through ssh unless that is
// localhost. ssh gives up on a host that is silent for the timeout.
std::unique_ptr<HostLink> ConnectToAgent(AgentRequest request);

}  // namespace singa

#endif  // SINGA_CLUSTER_AGENT_H_
