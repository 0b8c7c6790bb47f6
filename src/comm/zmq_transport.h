// The Transport over ZeroMQ: in-process, same-host and TCP.

#ifndef SINGA_COMM_ZMQ_TRANSPORT_H_
#define SINGA_COMM_ZMQ_TRANSPORT_H_

#include <chrono>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "comm/transport.h"

namespace singa {

struct ZmqOptions {
  int64_t job_id = 0;  // Messages of other jobs are dropped.
  int rank = 0;
  int generation = 0;  // See Envelope::generation.
  // The process of each node. Node R must be in process R.
  std::vector<int> node_ranks;
  // The name or address that TCP sockets bind and that peers connect to.
  std::string host = "localhost";
  // All processes are known to share this host, so TCP is not offered unless
  // it is forced or start_port is given.
  bool one_host = false;
  // Forces TCP between processes. It is never used within one.
  bool force_tcp = false;
  // Whether TCP is encrypted, and closed to all who lack `job_key`. Without
  // that key it is closed to all but the processes that are named to Connect.
  bool encrypt = true;
  std::string job_key;
  // Node N listens on this port plus N. By default, or with 0, the system
  // picks.
  std::optional<int> start_port;
  // A private folder, for same-host sockets. Whoever made it removes it.
  std::filesystem::path socket_folder;
  // How long a send may wait for room.
  std::chrono::milliseconds patience{30000};
};

class ZmqTransport : public Transport {
 public:
  // Listens for the nodes of this process; a job of one process opens no port
  // and no file. Raises the soft limit on open files to the hard one. Throws
  // InputError for a host or start port that cannot be used, and RunError for a
  // busy port or too few file descriptors.
  static std::unique_ptr<ZmqTransport> Listen(const ZmqOptions& options);

  // This process's address for the log, such as "10.0.0.2:6723".
  [[nodiscard]] virtual std::string Address() const = 0;
  // What other processes need to reach this one, as ASCII text.
  [[nodiscard]] virtual std::string Directions() const = 0;
  // Takes every process's Directions, by rank. A rank without any is away. Call
  // it once, before anything is sent or received, even in a job of one process.
  // Throws InputError, naming the peer, for one that cannot be reached from
  // here or has another key.
  virtual void Connect(const std::vector<std::string>& directions) = 0;
};

// The library's name and version, such as "ZeroMQ 4.3.4".
std::string ZmqVersion();

}  // namespace singa

#endif  // SINGA_COMM_ZMQ_TRANSPORT_H_
