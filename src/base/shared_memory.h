// Memory that the user's other processes on this machine can read.

#ifndef SINGA_BASE_SHARED_MEMORY_H_
#define SINGA_BASE_SHARED_MEMORY_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>

namespace singa {

// A System V segment, which lasts while any process has it. Unlike a file in
// /dev/shm it has no quota to meet, and a killed job leaves none behind.
struct SharedMemory {
  struct Handle {
    bool operator==(const Handle&) const = default;

    int64_t id = -1;
    // A random number in the segment, which tells it from others with that ID.
    uint64_t token = 0;
  };

  // Equal for the processes that can attach each other's segments. Empty under
  // `ulimit -v`, against which those would count.
  static std::string Realm();
  // Zeroed memory, aligned to a page. `owner` is null if the system refuses.
  static SharedMemory Create(size_t size);
  // The same memory, read-only. `owner` is null if the segment is gone. Throws
  // RunError if the system refuses it.
  static SharedMemory Attach(const Handle& handle);

  Handle handle{};
  std::span<std::byte> bytes{};
  std::shared_ptr<void> owner{};  // Keeps `bytes` valid.
};

}  // namespace singa

#endif  // SINGA_BASE_SHARED_MEMORY_H_
