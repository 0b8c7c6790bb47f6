#include "train/support/devices.h"

#include <gtest/gtest.h>
#include <ifaddrs.h>
#include <netdb.h>
#include <netinet/in.h>

#include <array>
#include <cstdlib>
#include <map>
#include <string>

namespace singa {
namespace {

constexpr const char* kInterfaceVariable = "NCCL_SOCKET_IFNAME";

std::string NcclInterface(const std::string& host, bool has_launcher) {
  unsetenv(kInterfaceVariable);
  ConfineNccl(host, has_launcher);
  const char* const value = std::getenv(kInterfaceVariable);
  return value == nullptr ? "unset" : value;
}

TEST(ConfineNcclTest, KeepsToLoopbackUnlessALauncherOrTheUserSaysOtherwise) {
  EXPECT_EQ(NcclInterface("localhost", false), "=lo");
  EXPECT_EQ(NcclInterface("localhost", true), "unset");
  EXPECT_EQ(NcclInterface("127.0.1.1", true), "=lo");
  setenv(kInterfaceVariable, "ib", /*overwrite=*/1);
  ConfineNccl("localhost", false);
  EXPECT_STREQ(std::getenv(kInterfaceVariable), "ib");
}

TEST(ConfineNcclTest, TakesTheInterfaceOfTheHost) {
  ifaddrs* cards = nullptr;
  ASSERT_EQ(getifaddrs(&cards), 0);
  std::map<std::string, std::string> names;  // By address.
  for (const ifaddrs* card = cards; card != nullptr; card = card->ifa_next) {
    std::array<char, NI_MAXHOST> address{};
    if (card->ifa_addr != nullptr && card->ifa_addr->sa_family == AF_INET &&
        getnameinfo(card->ifa_addr, sizeof(sockaddr_in), address.data(),
                    address.size(), nullptr, 0, NI_NUMERICHOST) == 0)
      names.emplace(address.data(), card->ifa_name);
  }
  freeifaddrs(cards);
  ASSERT_FALSE(names.empty());
  for (const auto& [address, name] : names)
    EXPECT_EQ(NcclInterface(address, false), "=" + name);
}

}  // namespace
}  // namespace singa
