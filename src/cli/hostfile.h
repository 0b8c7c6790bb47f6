// The hosts that bin/singa-run.sh starts a job on.

#ifndef SINGA_CLI_HOSTFILE_H_
#define SINGA_CLI_HOSTFILE_H_

#include <string>
#include <vector>

namespace singa {

// The host of each rank: the file's hosts in turn, from the first. Throws
// InputError for a bad line, and for hosts that could not find each other.
std::vector<std::string> AssignHosts(const std::string& hostfile, int processes,
                                     bool with_zookeeper);

}  // namespace singa

#endif  // SINGA_CLI_HOSTFILE_H_
