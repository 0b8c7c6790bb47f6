// What the scripts in bin/ do on a job's hosts.

#ifndef SINGA_CLI_RUN_ON_HOSTS_H_
#define SINGA_CLI_RUN_ON_HOSTS_H_

#include <string>
#include <vector>

#include "cluster/process_record.h"
#include "train/support/log.h"

namespace singa {

// Supervises a job on the hosts of the hostfile. `arguments` are the script's,
// and SINGA_HOME, SINGA_CONF and SINGA_LOG must be set as it sets them. Returns
// the exit status. Throws InputError and RunError.
int RunOnHosts(const std::vector<std::string>& arguments, Log& log);

// Has an agent on `host` kill `processes`, and returns whether they were all
// there. It needs the same variables. Throws RunError if ssh cannot be run.
bool KillOnHost(const std::string& host, const ProcessRecords& processes);

}  // namespace singa

#endif  // SINGA_CLI_RUN_ON_HOSTS_H_
