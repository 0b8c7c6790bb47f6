#include "base/shared_memory.h"

#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/shm.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <random>

#include "base/error.h"
#include "base/namespace_id.h"

namespace singa {
namespace {

constexpr size_t kTokenPageBytes = 4096;  // It precedes the user's bytes.

SharedMemory MapSegment(int id, int flags) {
  shmid_ds status{};
  if (shmctl(id, IPC_STAT, &status) != 0 || status.shm_segsz < kTokenPageBytes)
    return {};
  void* const start = shmat(id, nullptr, flags);
  if (reinterpret_cast<intptr_t>(start) == -1) return {};
  madvise(start, status.shm_segsz, MADV_HUGEPAGE);
  return {{id, *static_cast<const uint64_t*>(start)},
          std::span(static_cast<std::byte*>(start), status.shm_segsz)
              .subspan(kTokenPageBytes),
          {start, shmdt}};
}

}  // namespace

std::string SharedMemory::Realm() {
  rlimit limit{};
  getrlimit(RLIMIT_AS, &limit);
  if (limit.rlim_cur != RLIM_INFINITY) return "";
  return NamespaceId("ipc") + std::to_string(geteuid());
}

SharedMemory SharedMemory::Create(size_t size) {
  const int id = shmget(IPC_PRIVATE, kTokenPageBytes + size, S_IRUSR | S_IWUSR);
  SharedMemory memory = MapSegment(id, 0);
  shmctl(id, IPC_RMID, nullptr);  // Linux lets others attach it all the same.
  if (!memory.owner) return {};
  std::random_device random;
  memory.handle.token = *static_cast<uint64_t*>(memory.owner.get()) =
      std::uniform_int_distribution<uint64_t>()(random);
  return memory;
}

SharedMemory SharedMemory::Attach(const Handle& handle) {
  errno = 0;
  const SharedMemory memory =
      MapSegment(static_cast<int>(handle.id), SHM_RDONLY);
  if (!memory.owner && errno != 0 && errno != EINVAL && errno != EIDRM) {
    throw RunError(
        std::string("cannot read the memory of another process of the job: ") +
        std::strerror(errno) + ". Set cluster { transport: kTcp }");
  }
  return memory.handle == handle ? memory : SharedMemory();
}

}  // namespace singa
