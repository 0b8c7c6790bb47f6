// The CPUs and memory that this process has been granted. `root` is where
// proc/ and sys/ are found.

#ifndef SINGA_BASE_RESOURCES_H_
#define SINGA_BASE_RESOURCES_H_

#include <cstdint>
#include <filesystem>
#include <string>

namespace singa {

// The number of CPUs: the lesser of the affinity mask's size and the cgroup
// quota, rounded up.
int GrantedCpus(const std::filesystem::path& root = "/");

struct MemoryGrant {
  bool operator<(const MemoryGrant& other) const { return bytes < other.bytes; }

  int64_t bytes = INT64_MAX;
  std::string source;  // What sets the limit, for messages.
};

// The memory that processes share: the lesser of the machine's available memory
// and swap, and the cgroup's limit.
MemoryGrant MachineMemory(const std::filesystem::path& root = "/");
// The memory that RLIMIT_AS leaves to this process alone.
MemoryGrant AddressSpace(const std::filesystem::path& root = "/");
// The lesser of MachineMemory and AddressSpace.
MemoryGrant GrantedMemory(const std::filesystem::path& root = "/");

}  // namespace singa

#endif  // SINGA_BASE_RESOURCES_H_
