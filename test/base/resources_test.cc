#include "base/resources.h"

#include <gmock/gmock.h>

#include "support/scratch_dir.h"

namespace singa {
namespace {

using testing::HasSubstr;

class Resources : public testing::Test {
 protected:
  void Write(const std::filesystem::path& name, std::string_view content) {
    std::filesystem::create_directories(root_.Path(name.parent_path().c_str()));
    root_.Write(name.c_str(), content);
  }
  int Cpus() { return GrantedCpus(root_.Path()); }
  MemoryGrant Memory() { return GrantedMemory(root_.Path()); }

 private:
  ScratchDir root_;
};

TEST_F(Resources, Version2LimitsOfAncestorsApply) {
  const int unlimited = Cpus();
  Write("proc/self/cgroup", "0::/a/b\n");
  Write("sys/fs/cgroup/a/b/cpu.max", "max 100000\n");
  Write("sys/fs/cgroup/a/b/memory.max", "max\n");
  EXPECT_EQ(Cpus(), unlimited);
  Write("sys/fs/cgroup/a/cpu.max", "50000 100000\n");
  Write("sys/fs/cgroup/a/memory.max", "4096\n");
  EXPECT_EQ(Cpus(), 1);
  EXPECT_EQ(Memory().bytes, 4096);
  EXPECT_THAT(Memory().source, HasSubstr("cgroup"));
}

TEST_F(Resources, Version1InAContainerHasOnlyTheTopFolder) {
  const int unlimited = Cpus();
  Write("proc/self/cgroup", "4:memory:/docker/x\n3:cpu,cpuacct:/docker/x\n");
  Write("sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n");
  Write("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "-1\n");
  EXPECT_EQ(Cpus(), unlimited);
  Write("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "100000\n");
  Write("sys/fs/cgroup/memory/memory.limit_in_bytes", "8192\n");
  EXPECT_EQ(Cpus(), 1);
  EXPECT_EQ(Memory().bytes, 8192);
}

TEST_F(Resources, FreeMemoryIncludesSwap) {
  Write("proc/meminfo",
        "MemTotal: 900 kB\nMemAvailable: 100 kB\nSwapFree: 20 kB\n");
  EXPECT_EQ(Memory().bytes, 120 * 1024);
}

}  // namespace
}  // namespace singa
