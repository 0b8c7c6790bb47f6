#include "device/cpu/caches.h"

#include <unistd.h>

#include <algorithm>

namespace singa::cpu {
namespace {

constexpr int64_t kKibFloats = 256;

// A size that the system does not know is 0 or less, and so meets the lower
// bounds below.
int64_t CacheFloats(int level) {
  return sysconf(level) / static_cast<int64_t>(sizeof(float));
}

}  // namespace

int64_t PanelFloats() {
  constexpr int64_t kForRowsAndSums = 16 * kKibFloats;
  return std::clamp(CacheFloats(_SC_LEVEL1_DCACHE_SIZE) - kForRowsAndSums,
                    16 * kKibFloats, 32 * kKibFloats);
}

int64_t BlockFloats() {
  return std::clamp(CacheFloats(_SC_LEVEL2_CACHE_SIZE) / 4, 64 * kKibFloats,
                    256 * kKibFloats);
}

}  // namespace singa::cpu
