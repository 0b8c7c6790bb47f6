// Tells ThreadSanitizer, which cannot see into libzmq, what a message orders.
// In other builds all of this is empty.

#ifndef SINGA_COMM_TSAN_H_
#define SINGA_COMM_TSAN_H_

#ifdef __SANITIZE_THREAD__
#include <sanitizer/tsan_interface.h>

extern "C" {
void AnnotateIgnoreReadsBegin(const char* file, int line);
void AnnotateIgnoreReadsEnd(const char* file, int line);
void AnnotateIgnoreSyncBegin(const char* file, int line);
void AnnotateIgnoreSyncEnd(const char* file, int line);
}
#endif

namespace singa::tsan {

#ifdef __SANITIZE_THREAD__

// What a thread did before Release happens before what another does after
// Acquire of the same address.
inline void Release(void* address) { __tsan_release(address); }
inline void Acquire(void* address) { __tsan_acquire(address); }

// While a ScopedIgnore lives, the thread's locks order nothing, and its reads
// and writes (one switch covers both) are not checked.
class ScopedIgnore {
 public:
  ScopedIgnore() {
    AnnotateIgnoreSyncBegin(__FILE__, __LINE__);
    AnnotateIgnoreReadsBegin(__FILE__, __LINE__);
  }
  ScopedIgnore(const ScopedIgnore&) = delete;
  ScopedIgnore& operator=(const ScopedIgnore&) = delete;
  ~ScopedIgnore() {
    AnnotateIgnoreReadsEnd(__FILE__, __LINE__);
    AnnotateIgnoreSyncEnd(__FILE__, __LINE__);
  }
};

#else

inline void Release(void* /*address*/) {}
inline void Acquire(void* /*address*/) {}
class [[maybe_unused]] ScopedIgnore {};

#endif

}  // namespace singa::tsan

#endif  // SINGA_COMM_TSAN_H_
