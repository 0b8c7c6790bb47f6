#include "data/records/kvfile.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>
#include <filesystem>

#include "base/error.h"
#include "data/io/file_kind.h"

namespace singa {
namespace {

constexpr int64_t kLengthBytes = 8;

// The longest key or value, so that a damaged length cannot ask for gigabytes:
// 0.3's limit, plus room for the sample that the job describes, up to the most
// that protobuf parses.
int64_t MaxLength(const Shape& shape) {
  constexpr int64_t kOriginalLimit = int64_t{10} << 20;
  return std::min<int64_t>(kOriginalLimit + 8 * CountValues(shape), INT32_MAX);
}

uint64_t LoadLength(const void* bytes) {
  uint64_t length = 0;
  std::memcpy(&length, bytes, kLengthBytes);
  return length;
}

class EntryScanner {
 public:
  EntryScanner(std::string_view path, const ByteStore& contents,
               int64_t max_length)
      : path_(path),
        size_(contents.size()),
        max_length_(max_length),
        scanner_(contents) {}

  [[nodiscard]] bool done() const { return offset_ == size_; }

  KvEntry Next() {
    ++number_;
    Take(TakeLength("key", 0));
    const int64_t length = TakeLength("value", 1);
    const int64_t offset = offset_;
    return {.number = number_, .offset = offset, .value = Take(length)};
  }

 private:
  std::span<const std::byte> Take(int64_t count) {
    if (count > size_ - offset_) {
      throw InputError(fmt::format(
          "{}, record {}: the file is cut off at byte {}, where the record "
          "needs at least {} more; copy or write it again",
          path_, number_, size_, count - (size_ - offset_)));
    }
    offset_ += count;
    return scanner_.View(offset_ - count, count);
  }

  int64_t TakeLength(std::string_view part, uint64_t least) {
    const uint64_t length = LoadLength(Take(kLengthBytes).data());
    if (length < least || length > static_cast<uint64_t>(max_length_)) {
      throw InputError(fmt::format(
          "{}, record {}: the {}'s length at byte {} is {}, not {} to {}, so "
          "the file is damaged or no kvfile; write it again, or correct the "
          "layer's `type`, or its `backend` if it has one",
          path_, number_, part, offset_ - kLengthBytes, length, least,
          max_length_));
    }
    return static_cast<int64_t>(length);
  }

  std::string_view path_;
  int64_t size_;
  int64_t max_length_;
  ByteScanner scanner_;
  int64_t offset_ = 0;
  int64_t number_ = 0;
};

}  // namespace

std::string KvfilePath(const std::string& path) {
  std::error_code ignored;
  if (!std::filesystem::is_directory(path, ignored)) return path;
  const std::filesystem::path folder = path;
  // So that the reader can say what such a folder needs.
  if (!exists(folder / "shard.dat", ignored) &&
      exists(folder / "data.mdb", ignored)) {
    return folder / "data.mdb";
  }
  return folder / "shard.dat";
}

void AppendKvEntry(std::string_view key, std::string_view value,
                   std::string& bytes) {
  for (const std::string_view part : {key, value}) {
    const uint64_t length = part.size();
    bytes.append(reinterpret_cast<const char*>(&length), kLengthBytes);
    bytes.append(part);
  }
}

KvExtent WholeKvEntries(const InputFile& file) {
  int64_t offset = 0;
  const auto skip = [&](uint64_t least) {
    if (file.size() - offset < kLengthBytes) return false;
    uint64_t length = 0;
    file.ReadAt(offset, std::as_writable_bytes(std::span(&length, 1)));
    offset += kLengthBytes;
    if (length < least || length > static_cast<uint64_t>(file.size() - offset))
      return false;
    offset += static_cast<int64_t>(length);
    return true;
  };
  KvExtent whole;
  while (skip(0) && skip(1)) whole = {whole.entries + 1, offset};
  return whole;
}

ByteStore ScanKvfile(const std::string& path, const ReadOptions& options,
                     const std::function<void(const KvEntry&)>& visit) {
  const int64_t max_length = MaxLength(options.shape);
  ByteStream stream(path);
  const std::string_view head = stream.head();
  // An LMDB file starts with zeros, which pass for an empty key.
  if ((std::ssize(head) >= kLengthBytes &&
       LoadLength(head.data()) > static_cast<uint64_t>(max_length)) ||
      (GuessFileKind(head) == FileKind::kLmdb)) {
    throw WrongFormat(path, head, "a kvfile");
  }
  ByteStore contents = ByteStore::Load(stream, options.memory_limit);
  EntryScanner entries(path, contents, max_length);
  visit(entries.Next());
  while (!entries.done() && !options.first_only) visit(entries.Next());
  return contents;
}

}  // namespace singa
