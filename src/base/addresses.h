// IP addresses as text.

#ifndef SINGA_BASE_ADDRESSES_H_
#define SINGA_BASE_ADDRESSES_H_

#include <netdb.h>

#include <array>
#include <memory>
#include <string>
#include <vector>

namespace singa {

// The address as text, or empty if it is neither IPv4 nor IPv6.
inline std::string IpText(const sockaddr* address) {
  std::array<char, NI_MAXHOST> text{};
  getnameinfo(address, sizeof(sockaddr_in6), text.data(), text.size(), nullptr,
              0, NI_NUMERICHOST);
  return text.data();
}

struct HostAddresses {
  std::vector<std::string> ips{};
  std::string why_none{};
};

// Asks the resolver, which has no deadline.
inline HostAddresses LookUpHost(const std::string& host) {
  addrinfo hints{};
  hints.ai_socktype = SOCK_STREAM;
  addrinfo* first = nullptr;
  if (const int error = getaddrinfo(host.c_str(), nullptr, &hints, &first))
    return {.why_none = gai_strerror(error)};
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owner(first,
                                                             freeaddrinfo);
  HostAddresses found;
  for (const addrinfo* entry = first; entry != nullptr; entry = entry->ai_next)
    found.ips.push_back(IpText(entry->ai_addr));
  return found;
}

}  // namespace singa

#endif  // SINGA_BASE_ADDRESSES_H_
