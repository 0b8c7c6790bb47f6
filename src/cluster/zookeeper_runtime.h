// The ClusterRuntime of several hosts, kept in ZooKeeper.

#ifndef SINGA_CLUSTER_ZOOKEEPER_RUNTIME_H_
#define SINGA_CLUSTER_ZOOKEEPER_RUNTIME_H_

#include <memory>
#include <string>

#include "cluster/cluster_runtime.h"
#include "cluster/zookeeper_session.h"

namespace singa {

// Makes a runtime that connects only when it is used. Ranks that are claimed
// with a `job_key` can be read by all, but changed only with that key. Throws
// as FindZooKeeperServers does.
std::unique_ptr<ClusterRuntime> MakeZooKeeperRuntime(
    const std::string& zookeeper_host, ZooKeeperTimes times,
    const std::string& job_key = "");

}  // namespace singa

#endif  // SINGA_CLUSTER_ZOOKEEPER_RUNTIME_H_
