// Where a process listens, and how another one gets there.

#ifndef SINGA_COMM_ROUTES_H_
#define SINGA_COMM_ROUTES_H_

#include <map>
#include <string>
#include <vector>

#include "comm/transport.h"

namespace singa {

// What a process tells the others about itself.
struct Site {
  // The text is a binary wire::Site. FromText throws InputError for any other.
  static Site FromText(const std::string& text, int rank);
  [[nodiscard]] std::string ToText() const;

  // HOST:PORT of `node`, with port 0 if it has none.
  [[nodiscard]] std::string Address(NodeId node) const;
  // The process's name for errors, such as "proc #1 (10.0.0.2:6723)".
  [[nodiscard]] std::string Name() const;

  [[nodiscard]] std::string SocketFile(NodeId node) const;
  [[nodiscard]] std::string TcpEndpoint(int port) const;

  int rank = 0;
  std::string network;          // Equal for sites that share a loopback.
  std::string host;             // As the user gave it.
  std::string ip;               // What `host` stands for.
  std::map<NodeId, int> ports;  // Empty if TCP is not offered.
  std::string folder;           // Empty if same-host sockets are not offered.
  int generation = 0;
  // The public key of the site's Authenticator. Empty if TCP is not encrypted.
  std::string key{};
  std::string memory{};  // Its SharedMemory::Realm.
};

bool IsLoopback(const std::string& ip);

// The address of this machine that `host` stands for. Throws InputError if
// there is none.
std::string ResolveOwnHost(const std::string& host);

// Throws InputError if a site can be reached by only some of the others because
// it listens on loopback.
void CheckLoopbacks(const std::vector<Site>& sites);

std::string InprocEndpoint(NodeId node);

// The fastest ZeroMQ endpoint at which `from` reaches `node`, which is at `to`.
// Throws InputError if there is none.
std::string ChooseEndpoint(const Site& from, const Site& to, NodeId node);

}  // namespace singa

#endif  // SINGA_COMM_ROUTES_H_
