#include "cluster/job_key.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <sodium.h>

#include <array>
#include <cstdlib>

namespace singa {
namespace {

using Bits = std::array<uint8_t, 32>;

std::string Hex(const Bits& bits) {
  return fmt::format("{:02x}", fmt::join(bits, ""));
}

}  // namespace

std::string NewJobKey() {
  Bits bits{};
  randombytes_buf(bits.data(), bits.size());
  return Hex(bits);
}

std::string JobKeyFromEnvironment() {
  const char* key = std::getenv("SINGA_JOB_KEY");
  return key == nullptr ? "" : key;
}

std::string ZooKeeperPassword(const std::string& key) {
  if (key.empty()) return {};
  const std::string seed = "zookeeper " + key;
  Bits bits{};
  crypto_hash_sha256(bits.data(), reinterpret_cast<const uint8_t*>(seed.data()),
                     seed.size());
  return Hex(bits);
}

}  // namespace singa
