#include "data/io/byte_store.h"

#include <fmt/format.h>

#include <algorithm>
#include <new>
#include <utility>

#include "base/error.h"

namespace singa {
namespace {

// The least that is written to a SpillFile, or scanned, at a time.
constexpr int64_t kBlockBytes = int64_t{256} << 10;
// A read of up to kSmallBytes reads kAheadBytes ahead, if it starts within
// kNearBytes of the read before.
constexpr int64_t kSmallBytes = 2048;
constexpr int64_t kNearBytes = 4096;
constexpr int64_t kAheadBytes = int64_t{32} << 10;

}  // namespace

ByteStore ByteStore::Load(ByteStream& stream, int64_t memory_limit,
                          int64_t enough) {
  ByteStore store(memory_limit);
  if (stream.gzipped()) {
    while (store.size() <= enough) {
      const std::span<char> chunk = stream.Next();
      if (chunk.empty()) break;
      store.Append(std::as_bytes(chunk));
    }
    store.Finish();
    return store;
  }
  InputFile file = stream.TakeFile();
  store.size_ = file.size();
  if (store.size_ > memory_limit) {
    store.file_ = std::move(file);
  } else {
    store.Reallocate(store.size_);
    store.buffered_ = store.size_;
    file.ReadAt(0, std::span(store.buffer_.get(), store.size_));
  }
  return store;
}

void ByteStore::Append(std::span<const std::byte> bytes) {
  const int64_t needed = buffered_ + std::ssize(bytes);
  if (needed > capacity_) Reallocate(needed + needed / 4);
  std::copy(bytes.begin(), bytes.end(), buffer_.get() + buffered_);
  buffered_ = needed;
  size_ += std::ssize(bytes);
  if (buffered_ > (spill_ ? kBlockBytes : memory_limit_)) Spill();
}

void ByteStore::Finish() {
  if (spill_) Spill();
  Reallocate(buffered_);
}

std::span<const std::byte> ByteStore::View(
    int64_t offset, int64_t count, std::vector<std::byte>& scratch) const {
  if (in_memory()) return {buffer_.get() + offset, static_cast<size_t>(count)};
  scratch.resize(count);
  Copy(offset, scratch);
  return scratch;
}

void ByteStore::Reallocate(int64_t capacity) {
  if (capacity == 0) {
    buffer_.reset();
  } else {
    std::byte* old = buffer_.release();
    auto* moved = static_cast<std::byte*>(std::realloc(old, capacity));
    buffer_.reset(moved != nullptr ? moved : old);
    if (moved == nullptr) throw std::bad_alloc();
  }
  capacity_ = capacity;
}

void ByteStore::Spill() {
  const bool first = !spill_;
  if (first) spill_ = std::make_unique<SpillFile>();
  spill_->Append(std::span(buffer_.get(), buffered_));
  buffered_ = 0;
  if (first) Reallocate(0);
}

void ByteStore::Copy(int64_t offset, std::span<std::byte> bytes) const {
  if (spill_) {
    if (!CopyFromReadAhead(offset, bytes)) spill_->ReadAt(offset, bytes);
  } else if (file_) {
    file_->ReadAt(offset, bytes);
    // Checked after the read, so that it vouches for the bytes just read.
    if (file_->Changed()) {
      throw InputError(fmt::format(
          "{} changed while it was being read; leave it alone during a run, "
          "or give the job a copy",
          file_->path()));
    }
  } else {
    std::copy_n(buffer_.get() + offset, bytes.size(), bytes.begin());
  }
}

bool ByteStore::CopyFromReadAhead(int64_t offset,
                                  std::span<std::byte> bytes) const {
  if (std::ssize(bytes) > kSmallBytes) return false;
  ReadAhead& ahead = *ahead_;
  const std::unique_lock lock(ahead.mutex, std::try_to_lock);
  if (!lock) return false;
  const int64_t end = offset + std::ssize(bytes);
  const int64_t gap = offset - std::exchange(ahead.last_end, end);
  if (offset < ahead.offset || end > ahead.offset + std::ssize(ahead.bytes)) {
    if (gap < 0 || gap > kNearBytes) return false;
    // If the read fails, nothing is held.
    std::vector<std::byte> fresh = std::exchange(ahead.bytes, {});
    fresh.resize(std::min(kAheadBytes, size_ - offset));
    spill_->ReadAt(offset, fresh);
    ahead.bytes = std::move(fresh);
    ahead.offset = offset;
  }
  std::copy_n(ahead.bytes.begin() + (offset - ahead.offset), bytes.size(),
              bytes.begin());
  return true;
}

std::span<const std::byte> ByteScanner::View(int64_t offset, int64_t count) {
  if (offset + count > window_offset_ + std::ssize(window_)) {
    const int64_t ahead = std::min(kBlockBytes, store_.size() - offset);
    window_ = store_.View(offset, std::max(count, ahead), scratch_);
    window_offset_ = offset;
  }
  return window_.subspan(offset - window_offset_, count);
}

}  // namespace singa
