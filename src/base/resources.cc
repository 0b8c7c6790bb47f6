#include "base/resources.h"

#include <sched.h>
#include <sys/resource.h>

#include <algorithm>
#include <fstream>
#include <optional>
#include <string_view>
#include <thread>
#include <vector>

#include "base/shape.h"

namespace singa {
namespace {

namespace fs = std::filesystem;

// The folders of this process's cgroup and of its ancestors, whose limits all
// apply, in version 2 and in version 1's hierarchy for `controller`. Inside a
// container only the topmost may exist.
std::vector<fs::path> CgroupFolders(const fs::path& root,
                                    const std::string& controller) {
  std::vector<fs::path> folders;
  std::ifstream file(root / "proc/self/cgroup");
  std::string id;
  std::string controllers;
  std::string group;
  while (std::getline(file, id, ':') && std::getline(file, controllers, ':') &&
         std::getline(file, group)) {
    fs::path folder = root / "sys/fs/cgroup";
    if (!controllers.empty()) {
      if (("," + controllers + ",").find("," + controller + ",") ==
          std::string::npos) {
        continue;
      }
      folder /= controller;
    }
    folders.push_back(folder);
    for (const fs::path& part : fs::path(group).relative_path())
      folders.push_back(folder /= part);
  }
  return folders;
}

// The positive numbers that a file starts with. "max" and -1 mean no limit.
std::vector<int64_t> Numbers(const fs::path& path) {
  std::ifstream file(path);
  std::vector<int64_t> numbers;
  for (int64_t number = 0; file >> number && number > 0;)
    numbers.push_back(number);
  return numbers;
}

// The bytes in a line such as "MemAvailable: 123 kB".
std::optional<int64_t> BytesAfter(const fs::path& path, std::string_view key) {
  std::ifstream file(path);
  int64_t kibibytes = 0;
  for (std::string word; file >> word;) {
    if (word == key && file >> kibibytes) return kibibytes * 1024;
  }
  return std::nullopt;
}

}  // namespace

int GrantedCpus(const fs::path& root) {
  cpu_set_t mask;
  int64_t cpus = sched_getaffinity(0, sizeof(mask), &mask) == 0
                     ? CPU_COUNT(&mask)
                     : static_cast<int>(std::thread::hardware_concurrency());
  for (const fs::path& folder : CgroupFolders(root, "cpu")) {
    const std::vector<int64_t> both = Numbers(folder / "cpu.max");
    if (both.size() == 2) cpus = std::min(cpus, CeilDiv(both[0], both[1]));
    const std::vector<int64_t> quota = Numbers(folder / "cpu.cfs_quota_us");
    const std::vector<int64_t> period = Numbers(folder / "cpu.cfs_period_us");
    if (!quota.empty() && !period.empty())
      cpus = std::min(cpus, CeilDiv(quota[0], period[0]));
  }
  return static_cast<int>(std::max<int64_t>(cpus, 1));
}

MemoryGrant MachineMemory(const fs::path& root) {
  MemoryGrant grant;
  const auto limit = [&](int64_t bytes, const char* source) {
    if (bytes < grant.bytes) grant = {std::max<int64_t>(bytes, 0), source};
  };
  const fs::path meminfo = root / "proc/meminfo";
  if (const auto available = BytesAfter(meminfo, "MemAvailable:")) {
    limit(*available + BytesAfter(meminfo, "SwapFree:").value_or(0),
          "this machine's free memory");
  }
  for (const fs::path& folder : CgroupFolders(root, "memory")) {
    for (const char* name : {"memory.max", "memory.limit_in_bytes"}) {
      for (const int64_t bytes : Numbers(folder / name))
        limit(bytes, "the cgroup's memory limit");
    }
  }
  return grant;
}

MemoryGrant AddressSpace(const fs::path& root) {
  rlimit limit{};
  if (getrlimit(RLIMIT_AS, &limit) != 0 || limit.rlim_cur >= INT64_MAX)
    return {};
  const int64_t used =
      BytesAfter(root / "proc/self/status", "VmSize:").value_or(0);
  return {std::max<int64_t>(static_cast<int64_t>(limit.rlim_cur) - used, 0),
          "the address space limit, ulimit -v"};
}

MemoryGrant GrantedMemory(const fs::path& root) {
  return std::min(MachineMemory(root), AddressSpace(root));
}

}  // namespace singa
