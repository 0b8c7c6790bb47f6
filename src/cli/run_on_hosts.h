// What bin/singa-run.sh does.

#ifndef SINGA_CLI_RUN_ON_HOSTS_H_
#define SINGA_CLI_RUN_ON_HOSTS_H_

#include <string>
#include <vector>

#include "train/support/log.h"

namespace singa {

// Supervises a job on the hosts of the hostfile. `arguments` are the script's,
// and SINGA_HOME, SINGA_CONF and SINGA_LOG must be set as it sets them. Returns
// the exit status. Throws InputError and RunError.
int RunOnHosts(const std::vector<std::string>& arguments, Log& log);

}  // namespace singa

#endif  // SINGA_CLI_RUN_ON_HOSTS_H_
