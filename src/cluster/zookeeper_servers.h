// The servers that zookeeper_host names.

#ifndef SINGA_CLUSTER_ZOOKEEPER_SERVERS_H_
#define SINGA_CLUSTER_ZOOKEEPER_SERVERS_H_

#include <string>

#include "base/deadline.h"

namespace singa {

struct ZooKeeperServers {
  std::string written;  // The text in singa.conf, for messages.
  // The list with addresses for names, so that the client never blocks.
  std::string numeric;
};

// Resolves `text`, which is HOST:PORT[,HOST:PORT...][/NODE]. Throws InputError
// if it is not, and RunError if no host's address is found by the deadline.
ZooKeeperServers FindZooKeeperServers(const std::string& text,
                                      Deadline deadline);

}  // namespace singa

#endif  // SINGA_CLUSTER_ZOOKEEPER_SERVERS_H_
