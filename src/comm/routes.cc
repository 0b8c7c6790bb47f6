#include "comm/routes.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <filesystem>
#include <functional>
#include <memory>

#include "base/addresses.h"
#include "base/error.h"
#include "proto/control.pb.h"

namespace singa {
namespace {

bool IsIpv6(const std::string& ip) { return ip.find(':') != std::string::npos; }

std::string WithPort(const std::string& host, int port) {
  return IsIpv6(host) ? fmt::format("[{}]:{}", host, port)
                      : fmt::format("{}:{}", host, port);
}

// This machine's addresses that other machines may reach: not loopback, and not
// link-local.
std::vector<std::string> OutwardIps() {
  ifaddrs* first = nullptr;
  if (getifaddrs(&first) != 0) {
    throw RunError(fmt::format("cannot list this machine's addresses: {}",
                               std::strerror(errno)));
  }
  const std::unique_ptr<ifaddrs, void (*)(ifaddrs*)> owner(first, freeifaddrs);
  std::vector<std::string> ips;
  for (const ifaddrs* entry = first; entry; entry = entry->ifa_next) {
    if (!entry->ifa_addr || !(entry->ifa_flags & IFF_UP)) continue;
    const std::string ip = IpText(entry->ifa_addr);
    if (!ip.empty() && !IsLoopback(ip) && !ip.starts_with("fe80:"))
      ips.push_back(ip);
  }
  return ips;
}

[[noreturn]] void RefuseHost(const std::string& host, const std::string& why) {
  std::vector<std::string> choices = OutwardIps();
  choices.emplace_back("localhost if the whole job runs here");
  throw InputError(
      fmt::format("-host \"{}\" {}. Pass as -host the name or address at which "
                  "the job's other processes reach this machine: {}",
                  host, why, fmt::join(choices, ", or ")));
}

}  // namespace

bool IsLoopback(const std::string& ip) {
  return ip.starts_with("127.") || ip == "::1";
}

std::string Site::ToText() const {
  wire::Site out;
  out.set_network(network);
  out.set_host(host);
  out.set_ip(ip);
  out.mutable_ports()->insert(ports.begin(), ports.end());
  out.set_folder(folder);
  out.set_generation(generation);
  out.set_key(key);
  out.set_memory(memory);
  return out.SerializeAsString();
}

Site Site::FromText(const std::string& text, int rank) {
  wire::Site in;
  const auto is_port = [](auto port) { return port.second <= UINT16_MAX; };
  if (text.empty() || !in.ParseFromString(text) || in.generation() < 0 ||
      !std::all_of(in.ports().begin(), in.ports().end(), is_port)) {
    throw InputError(
        fmt::format("proc #{} gave an address that cannot be read. Run the "
                    "same version of singa on every host",
                    rank));
  }
  const std::map<NodeId, int> all(in.ports().begin(), in.ports().end());
  return {rank,        in.network(),    in.host(), in.ip(),    all,
          in.folder(), in.generation(), in.key(),  in.memory()};
}

std::string Site::Address(NodeId node) const {
  return WithPort(host, ports.contains(node) ? ports.at(node) : 0);
}

std::string Site::Name() const {
  return fmt::format("proc #{} ({})", rank, Address(rank));
}

std::string Site::SocketFile(NodeId node) const {
  return fmt::format("{}/node{}", folder, node);
}

std::string Site::TcpEndpoint(int port) const {
  return "tcp://" + WithPort(ip, port);
}

std::string ResolveOwnHost(const std::string& host) {
  if (host == "localhost") return "127.0.0.1";
  auto [ips, why_none] = LookUpHost(host);
  if (ips.empty()) RefuseHost(host, fmt::format("is not known ({})", why_none));
  std::stable_partition(ips.begin(), ips.end(), std::not_fn(IsIpv6));
  const std::vector<std::string> outward = OutwardIps();
  auto own = std::find_first_of(ips.begin(), ips.end(), outward.begin(),
                                outward.end());
  if (own == ips.end()) own = std::find_if(ips.begin(), ips.end(), IsLoopback);
  if (own != ips.end()) return *own;
  const std::string& ip = ips.front();
  if (ip == "0.0.0.0" || ip == "::")
    RefuseHost(host, "means every address, which a peer cannot connect to");
  RefuseHost(host, ip == host ? "is not an address of this machine"
                              : fmt::format("stands for {}, which is not an "
                                            "address of this machine",
                                            ip));
}

void CheckLoopbacks(const std::vector<Site>& sites) {
  const auto site = std::ranges::find_if(sites, IsLoopback, &Site::ip);
  if (site == sites.end()) return;
  for (const Site& other : sites) {
    if (other.network == site->network) continue;
    throw InputError(fmt::format(
        "{} listens on the loopback address {}, which {} cannot reach from "
        "another host. Give it a -host (or a line in conf/hostfile) that is "
        "its address on the network, or a name that its /etc/hosts does not "
        "map to loopback",
        site->Name(), site->ip, other.Name()));
  }
}

std::string InprocEndpoint(NodeId node) {
  return fmt::format("inproc://node{}", node);
}

std::string ChooseEndpoint(const Site& from, const Site& to, NodeId node) {
  if (from.rank == to.rank) return InprocEndpoint(node);
  if (from.network == to.network && !to.folder.empty() &&
      access(to.SocketFile(node).c_str(), W_OK) == 0) {
    return "ipc://" + to.SocketFile(node);
  }
  if (to.ports.contains(node)) return to.TcpEndpoint(to.ports.at(node));
  // Nothing is sent to a process that has ended and removed its folder.
  const std::filesystem::path folder = to.folder;
  if (from.network == to.network && access(folder.c_str(), F_OK) != 0 &&
      access(folder.parent_path().c_str(), W_OK) == 0)
    return "";
  throw InputError(fmt::format(
      "{} has no TCP port, and {} cannot use its socket {}. Keep that folder "
      "while the job runs, or set cluster {{ transport: kTcp }}",
      to.Name(), from.Name(), to.SocketFile(node)));
}

}  // namespace singa
