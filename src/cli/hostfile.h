// The hosts that bin/singa-run.sh starts a job on.

#ifndef SINGA_CLI_HOSTFILE_H_
#define SINGA_CLI_HOSTFILE_H_

#include <string>
#include <vector>

namespace singa {

// Whether `word` is a name, an IPv4 address or an IPv6 address. Such a word can
// never pass for an option.
bool IsHost(const std::string& word);

// The host on each line. Throws InputError for a bad line, or for none.
std::vector<std::string> ReadHostfile(const std::string& hostfile);

// Throws InputError for hosts that could not reach each other. Returns whether
// there are several.
bool RequireReachable(const std::vector<std::string>& hosts,
                      const std::string& hostfile);

}  // namespace singa

#endif  // SINGA_CLI_HOSTFILE_H_
