// The address space of the simulated GPUs and of pinned host memory.

#ifndef SINGA_TEST_ACCELERATOR_MEMORY_H_
#define SINGA_TEST_ACCELERATOR_MEMORY_H_

#include <fmt/core.h>
#include <sys/mman.h>

#include <cstdint>
#include <iterator>
#include <map>
#include <memory>
#include <mutex>
#include <new>

#include "base/error.h"
#include "device/cpu/cpu_device.h"

namespace singa::simulated {

// Stands for pinned host memory among GPU numbers.
inline constexpr int kPinned = -1;

// A GPU's addresses are in pages that cannot be touched, and its bytes are
// elsewhere. Thread-safe.
class Memory {
 public:
  struct Place {
    int owner = kPinned;
    // Keeps the bytes for queued work, which freeing on a real GPU waits for.
    std::shared_ptr<std::byte> bytes;
  };

  Buffer Allocate(int owner, int64_t size) {
    const std::lock_guard lock(mutex_);
    const std::shared_ptr<std::byte> bytes = heap_->Allocate(size);
    const size_t reserved = PaddedBytes(size);
    void* const address = owner == kPinned
                              ? bytes.get()
                              : mmap(nullptr, reserved, PROT_NONE,
                                     MAP_PRIVATE | MAP_ANONYMOUS, /*fd=*/-1, 0);
    if (address == MAP_FAILED) throw std::bad_alloc();
    blocks_[static_cast<std::byte*>(address)] = {{owner, bytes}, size};
    return {static_cast<std::byte*>(address),
            [this, owner, reserved](std::byte* freed) {
              const std::lock_guard freeing(mutex_);
              blocks_.erase(freed);
              if (owner != kPinned) munmap(freed, reserved);
            }};
  }

  // Throws RunError unless `size` bytes from `address` are in one allocation.
  [[nodiscard]] Place Find(const void* address, int64_t size) const {
    const auto* const first = static_cast<const std::byte*>(address);
    const std::lock_guard lock(mutex_);
    if (const auto after = blocks_.upper_bound(first);
        after != blocks_.begin()) {
      const auto& [start, block] = *std::prev(after);
      if (first + size <= start + block.size)
        return {block.place.owner,
                {block.place.bytes, block.place.bytes.get() + (first - start)}};
    }
    throw RunError(fmt::format(
        "the {} bytes at {} are neither a GPU's nor pinned", size, address));
  }

  // Like Find, but also throws unless the bytes are `owner`'s.
  [[nodiscard]] std::shared_ptr<std::byte> FindOwn(int owner,
                                                   const void* address,
                                                   int64_t size) const {
    const Place place = Find(address, size);
    if (place.owner == owner) return place.bytes;
    throw RunError(fmt::format("the memory at {} is device {}'s, not {}'s",
                               address, place.owner, owner));
  }

  [[nodiscard]] int64_t UsedBy(int owner) const {
    const std::lock_guard lock(mutex_);
    int64_t used = 0;
    for (const auto& [start, block] : blocks_)
      used += block.place.owner == owner ? block.size : 0;
    return used;
  }

 private:
  struct Block {
    Place place;
    int64_t size = 0;
  };

  mutable std::mutex mutex_;
  std::unique_ptr<Device> heap_ = MakeCpuDevice(1);
  std::map<const std::byte*, Block> blocks_;
};

}  // namespace singa::simulated

#endif  // SINGA_TEST_ACCELERATOR_MEMORY_H_
