#include "cluster/zookeeper_servers.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <climits>
#include <csignal>
#include <sstream>
#include <vector>

#include "base/addresses.h"
#include "base/descriptor.h"
#include "base/error.h"

namespace singa {
namespace {

struct Server {
  std::string host;
  uint16_t port = 0;
};

InputError Malformed(const std::string& text) {
  return InputError{fmt::format(
      "zookeeper_host is \"{}\", but takes host:port, or several with commas "
      "between them, as in \"node1:2181\"",
      text)};
}

std::vector<Server> Parse(const std::string& text) {
  std::string list = text.substr(0, text.find('/'));
  std::erase_if(list, [](char c) { return c == ' ' || c == '[' || c == ']'; });
  std::vector<Server> servers;
  std::istringstream items(list);
  for (std::string item; std::getline(items, item, ',');) {
    const size_t colon = item.rfind(':');
    if (colon == 0 || colon == std::string::npos) throw Malformed(text);
    Server server{.host = item.substr(0, colon)};
    const char* end = item.data() + item.size();
    if (std::from_chars(&item[colon + 1], end, server.port).ptr != end ||
        server.port == 0) {
      throw Malformed(text);
    }
    servers.push_back(server);
  }
  if (servers.empty()) throw Malformed(text);
  return servers;
}

// A look-up has no deadline of its own. A child that is stuck in one can be
// killed, whereas a thread would still be there when the job forks.
std::string LookUp(const std::vector<Server>& servers, Deadline deadline) {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) return {};
  const Descriptor answer(ends[0]);
  const pid_t child = fork();
  if (child == 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    for (const Server& server : servers) {
      for (const std::string& ip : LookUpHost(server.host).ips)
        dprintf(ends[1], "%s:%d,", ip.c_str(), server.port);
    }
    _exit(0);
  }
  close(ends[1]);
  if (child < 0) return {};
  // With no events asked for, this waits for the pipe to be closed.
  pollfd request{.fd = answer.get(), .events = 0, .revents = 0};
  const auto left = std::chrono::ceil<std::chrono::milliseconds>(
      deadline - std::chrono::steady_clock::now());
  if (poll(&request, 1, std::clamp<int64_t>(left.count(), 0, INT_MAX)) != 1)
    kill(child, SIGKILL);
  waitpid(child, nullptr, 0);
  std::string list(PIPE_BUF, '\0');
  const ssize_t size = read(answer.get(), list.data(), list.size());
  return size > 0 ? list.substr(0, list.rfind(',')) : "";
}

}  // namespace

ZooKeeperServers FindZooKeeperServers(const std::string& text,
                                      Deadline deadline) {
  const std::string addresses = LookUp(Parse(text), deadline);
  if (addresses.empty()) {
    throw RunError(
        fmt::format("cannot reach ZooKeeper at {}: no address was found for "
                    "that name. Correct zookeeper_host in singa.conf",
                    text));
  }
  return {text, addresses + text.substr(std::min(text.find('/'), text.size()))};
}

}  // namespace singa
