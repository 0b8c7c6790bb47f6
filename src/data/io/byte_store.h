// Bytes that can be read in any order: in memory if few, else on disk.

#ifndef SINGA_DATA_IO_BYTE_STORE_H_
#define SINGA_DATA_IO_BYTE_STORE_H_

#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <vector>

#include "base/input_file.h"
#include "data/io/byte_stream.h"
#include "data/io/spill_file.h"

namespace singa {

// The disk is read, never mapped: mapped pages would count as the process's
// memory, and touching one that a shrunken file has lost is a crash.
class ByteStore {
 public:
  // The contents of `stream`, which this uses up and which must be unread if
  // it is gzipped. Beyond
  // `memory_limit`, a plain file stays where it is and a gzipped one goes to a
  // SpillFile. Decoding stops soon after `enough` bytes.
  static ByteStore Load(ByteStream& stream, int64_t memory_limit,
                        int64_t enough = INT64_MAX);

  // An empty store, which moves to a SpillFile once it outgrows the limit.
  explicit ByteStore(int64_t memory_limit) : memory_limit_(memory_limit) {}

  void Append(std::span<const std::byte> bytes);
  template <typename T>
  void AppendValue(const T& value) {
    Append(std::as_bytes(std::span(&value, 1)));
  }
  // Must come between the last Append and the first read.
  void Finish();

  [[nodiscard]] int64_t size() const { return size_; }
  [[nodiscard]] bool in_memory() const { return !file_ && !spill_; }
  [[nodiscard]] int64_t memory_bytes() const { return capacity_; }

  // `count` bytes within size(), either in place or copied to `scratch`.
  // Throws InputError if the user's file has changed.
  std::span<const std::byte> View(int64_t offset, int64_t count,
                                  std::vector<std::byte>& scratch) const;
  void Copy(int64_t offset, std::span<std::byte> bytes) const;
  // The T at `index` of a store filled by AppendValue.
  template <typename T>
  [[nodiscard]] T ValueAt(int64_t index) const {
    T value{};
    Copy(index * int64_t{sizeof(T)},
         std::as_writable_bytes(std::span(&value, 1)));
    return value;
  }

 private:
  struct Free {
    void operator()(std::byte* bytes) const { std::free(bytes); }
  };

  // The bytes after the last read of the SpillFile, so that small reads in
  // order share a system call.
  struct ReadAhead {
    std::mutex mutex;  // Guards the other members. Only ever try-locked.
    int64_t last_end = 0;
    int64_t offset = 0;
    std::vector<std::byte> bytes;
  };

  // Returns false if the bytes have to be read by themselves.
  bool CopyFromReadAhead(int64_t offset, std::span<std::byte> bytes) const;

  void Reallocate(int64_t capacity);
  void Spill();

  int64_t memory_limit_;
  int64_t size_ = 0;
  // The last `buffered_` bytes. Unlike a vector, realloc grows a large block
  // without copying it or holding it twice.
  std::unique_ptr<std::byte, Free> buffer_;
  int64_t buffered_ = 0;
  int64_t capacity_ = 0;
  std::optional<InputFile> file_;
  std::unique_ptr<SpillFile> spill_;
  std::unique_ptr<ReadAhead> ahead_ = std::make_unique<ReadAhead>();
};

// Reads a store from front to back with few system calls.
class ByteScanner {
 public:
  explicit ByteScanner(const ByteStore& store) : store_(store) {}

  // As ByteStore::View, and valid until the next call. Offsets never go back.
  std::span<const std::byte> View(int64_t offset, int64_t count);

 private:
  const ByteStore& store_;
  std::vector<std::byte> scratch_;
  std::span<const std::byte> window_;
  int64_t window_offset_ = 0;
};

}  // namespace singa

#endif  // SINGA_DATA_IO_BYTE_STORE_H_
