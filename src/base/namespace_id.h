// Tells which processes have a resource of the kernel in common.

#ifndef SINGA_BASE_NAMESPACE_ID_H_
#define SINGA_BASE_NAMESPACE_ID_H_

#include <filesystem>
#include <fstream>
#include <string>

namespace singa {

// Identifies this boot of this machine.
inline std::string BootId() {
  std::string boot;
  std::ifstream("/proc/sys/kernel/random/boot_id") >> boot;
  return boot;
}

// Identifies this process's namespace of a `kind`, such as "net" or "pid",
// among those of all machines.
inline std::string NamespaceId(const std::string& kind) {
  std::error_code unknown;
  return BootId() + "/" +
         std::filesystem::read_symlink("/proc/self/ns/" + kind, unknown)
             .string();
}

}  // namespace singa

#endif  // SINGA_BASE_NAMESPACE_ID_H_
