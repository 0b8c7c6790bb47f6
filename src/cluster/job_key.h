// The secret that the ranks of one job share.

#ifndef SINGA_CLUSTER_JOB_KEY_H_
#define SINGA_CLUSTER_JOB_KEY_H_

#include <string>

namespace singa {

// 256 random bits, as text.
std::string NewJobKey();
// The variable SINGA_JOB_KEY, or nothing.
std::string JobKeyFromEnvironment();

// A password derived from `key`, or empty if `key` is. ZooKeeper's passwords
// travel in the clear, so it does not reveal the key.
std::string ZooKeeperPassword(const std::string& key);

}  // namespace singa

#endif  // SINGA_CLUSTER_JOB_KEY_H_
