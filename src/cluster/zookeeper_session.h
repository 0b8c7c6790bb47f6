// A session of ZooKeeper's C client, with a deadline on every call.

#ifndef SINGA_CLUSTER_ZOOKEEPER_SESSION_H_
#define SINGA_CLUSTER_ZOOKEEPER_SESSION_H_

#include <chrono>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "cluster/cluster_runtime.h"
#include "cluster/zookeeper_servers.h"

namespace singa {

struct ZooKeeperTimes {
  // How long a call may take, with connecting and trying again.
  std::chrono::milliseconds patience;
  // How long the nodes of a silent process stay. The server bounds it.
  std::chrono::milliseconds session;
};

// Anyone may read the nodes that a session makes from `root` down, and delete
// the children of `root` once they are empty. All else takes the password.
struct ZooKeeperGuard {
  std::string password;  // Empty for no guard.
  std::string root;
};

// Calls ride out a lost connection, and throw RunError if the servers stay
// silent or refuse. If the session expires, a new one makes its nodes again.
class ZooKeeperSession {
 public:
  enum class Creation { kMade, kTaken, kForbidden };

  ZooKeeperSession(const ZooKeeperServers& servers, ZooKeeperTimes times,
                   ZooKeeperGuard guard = {});
  ~ZooKeeperSession();  // Joins the client's threads.

  // CreateEphemeral and CreateNumbered make missing parents, and nodes that end
  // with the session.
  Creation CreateEphemeral(const std::string& path, const std::string& value);
  // Returns the number that the server appended to `prefix`.
  int64_t CreateNumbered(const std::string& prefix);

  // Sets the value of a node from CreateEphemeral. Does nothing if it is gone.
  void Set(const std::string& path, const std::string& value);
  // Deletes a node, unless it is gone, has children or is guarded by another
  // password.
  void Delete(const std::string& path);

  std::optional<std::string> Get(const std::string& path);
  std::vector<std::string> Children(const std::string& path);

  // Whether the node is known to have been deleted since the last Get found it.
  [[nodiscard]] bool WasDeleted(const std::string& path) const;

 private:
  struct Client;

  std::unique_ptr<Client> client_;
};

}  // namespace singa

#endif  // SINGA_CLUSTER_ZOOKEEPER_SESSION_H_
