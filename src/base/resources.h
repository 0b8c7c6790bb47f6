// The CPUs and memory that this process has been granted. `root` is where
// proc/ and sys/ are found.

#ifndef SINGA_BASE_RESOURCES_H_
#define SINGA_BASE_RESOURCES_H_

#include <cstdint>
#include <filesystem>
#include <string>

namespace singa {

// The lesser of the affinity mask and the cgroup quota, rounded up.
int GrantedCpus(const std::filesystem::path& root = "/");

struct MemoryGrant {
  int64_t bytes = INT64_MAX;
  std::string source;  // What sets the limit, for messages.
};

// The least of the machine's available memory and swap, the cgroup's limit
// and the address space that RLIMIT_AS leaves.
MemoryGrant GrantedMemory(const std::filesystem::path& root = "/");

}  // namespace singa

#endif  // SINGA_BASE_RESOURCES_H_
