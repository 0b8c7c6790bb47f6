#include "device/cuda/uploader.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <utility>

namespace singa::cuda {
namespace {

// The rings hold this many of the largest chunks, whose size is a power of two
// that follows the largest upload.
constexpr int64_t kLargeChunks = 4;
constexpr int64_t kLeastChunkBytes = 1 << 20;
constexpr int64_t kMostChunkBytes = 64 << 20;
// Bounds how far the host runs ahead with small uploads.
constexpr size_t kMostChunks = 16;

}  // namespace

Uploader::Uploader(Context& context)
    : context_(context), arrived_(NewEvent(context.gpu())) {}

void Uploader::Upload(const std::byte* host, int64_t bytes, std::byte* device) {
  Reserve(bytes);
  const int gpu = context_.gpu();
  const int64_t chunk_bytes = capacity_ / kLargeChunks;
  for (int64_t done = 0; done < bytes; done += chunk_bytes) {
    const int64_t size = std::min(chunk_bytes, bytes - done);
    const int64_t first = Claim(size);
    if (spare_events_.empty()) spare_events_.push_back(NewEvent(gpu));
    chunks_.push_back({first, first + size, std::move(spare_events_.back())});
    spare_events_.pop_back();

    std::memcpy(pinned_.get() + first, host + done, size);
    context_.Select();
    SINGA_CALL(gpu, cudaMemcpyAsync, staged_.get() + first,
               pinned_.get() + first, size, cudaMemcpyHostToDevice,
               context_.upload_stream());
    OrderAfter(gpu, context_.upload_stream(), arrived_.get(),
               context_.stream());
    SINGA_CALL(gpu, cudaMemcpyAsync, device + done, staged_.get() + first, size,
               cudaMemcpyDeviceToDevice, context_.stream());
    SINGA_CALL(gpu, cudaEventRecord, chunks_.back().delivered.get(),
               context_.stream());
  }
}

void Uploader::Reserve(int64_t bytes) {
  const int64_t wanted =
      kLargeChunks * static_cast<int64_t>(std::bit_ceil<uint64_t>(
                         std::clamp(bytes, kLeastChunkBytes, kMostChunkBytes)));
  if (wanted <= capacity_) return;
  while (!chunks_.empty()) RetireOldest();
  capacity_ = 0;
  staged_.reset();
  pinned_.reset();
  staged_ = context_.Allocate(wanted);
  pinned_ = context_.AllocatePinned(wanted);
  capacity_ = wanted;
}

int64_t Uploader::Claim(int64_t bytes) {
  int64_t first =
      chunks_.empty() ? 0 : RoundUp(chunks_.back().end, kTensorAlignment);
  if (first + bytes > capacity_) first = 0;
  const auto overlaps = [&](const Chunk& chunk) {
    return chunk.first < first + bytes && first < chunk.end;
  };
  while (chunks_.size() >= kMostChunks ||
         std::any_of(chunks_.begin(), chunks_.end(), overlaps)) {
    RetireOldest();
  }
  return first;
}

void Uploader::RetireOldest() {
  context_.Wait(chunks_.front().delivered.get());
  spare_events_.push_back(std::move(chunks_.front().delivered));
  chunks_.pop_front();
}

}  // namespace singa::cuda
