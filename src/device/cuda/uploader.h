// Copies to the GPU while it computes.

#ifndef SINGA_DEVICE_CUDA_UPLOADER_H_
#define SINGA_DEVICE_CUDA_UPLOADER_H_

#include <cstdint>
#include <deque>
#include <vector>

#include "device/cuda/context.h"

namespace singa::cuda {

// Earlier work may still read an upload's destination. So the bytes cross the
// bus at once, from a pinned ring into a matching ring on the GPU, and only a
// quick copy from there takes its turn on the main stream.
class Uploader {
 public:
  explicit Uploader(Context& context);

  void Upload(const std::byte* host, int64_t bytes, std::byte* device);

 private:
  // A stretch of both rings that is in use until `delivered`.
  struct Chunk {
    int64_t first, end;
    Event delivered;
  };

  void Reserve(int64_t bytes);
  // Waits until `bytes` are free in the rings, and returns their offset.
  int64_t Claim(int64_t bytes);
  void RetireOldest();

  Context& context_;
  Event arrived_;
  int64_t capacity_ = 0;
  Buffer pinned_;
  Buffer staged_;
  std::deque<Chunk> chunks_;
  std::vector<Event> spare_events_;
};

}  // namespace singa::cuda

#endif  // SINGA_DEVICE_CUDA_UPLOADER_H_
