#include "data/io/byte_stream.h"

#include <fmt/format.h>
#include <zlib.h>

#include <algorithm>
#include <array>
#include <new>

#include "base/error.h"

namespace singa {
namespace {

constexpr size_t kChunkBytes = size_t{256} << 10;
constexpr size_t kHeadBytes = 2048;
// gzip's magic number and its only compression method.
constexpr std::string_view kGzipStart = "\x1f\x8b\x08";

Bytef* AsZlibBytes(std::span<char> bytes) {
  return reinterpret_cast<Bytef*>(bytes.data());
}

}  // namespace

class ByteStream::Inflater {
 public:
  Inflater() {
    constexpr int kGzipOnly = 16;
    if (inflateInit2(&zlib_, MAX_WBITS + kGzipOnly) != Z_OK)
      throw std::bad_alloc();
  }
  Inflater(const Inflater&) = delete;
  Inflater& operator=(const Inflater&) = delete;
  ~Inflater() { inflateEnd(&zlib_); }

  // Returns the part of `output` that was filled: all, unless the file ends.
  std::span<char> Fill(std::span<char> output, ByteStream& source) {
    zlib_.next_out = AsZlibBytes(output);
    zlib_.avail_out = output.size();
    while (zlib_.avail_out > 0) {
      if (zlib_.avail_in == 0) {
        const std::span<char> input = source.ReadFile(input_);
        zlib_.next_in = AsZlibBytes(input);
        zlib_.avail_in = input.size();
      }
      if (member_ended_) {
        if (zlib_.avail_in == 0) break;
        // Tapes and block devices pad a file with zeros.
        if (*zlib_.next_in == 0) {
          ++zlib_.next_in;
          --zlib_.avail_in;
          continue;
        }
        inflateReset(&zlib_);  // Joined gzip files are a gzip file.
      }
      const int status = inflate(&zlib_, Z_NO_FLUSH);
      member_ended_ = status == Z_STREAM_END;
      if (status != Z_OK && !member_ended_) Fail(status, source.path());
    }
    return output.first(output.size() - zlib_.avail_out);
  }

 private:
  [[noreturn]] void Fail(int status, const std::string& path) const {
    if (status == Z_MEM_ERROR) throw std::bad_alloc();
    const std::string fault =
        status == Z_BUF_ERROR
            ? "cut off"
            : fmt::format("damaged ({})",
                          zlib_.msg != nullptr ? zlib_.msg : zError(status));
    throw InputError(fmt::format(
        "{}: the gzip data is {}; download or compress the file again", path,
        fault));
  }

  z_stream zlib_{};
  std::array<char, kChunkBytes> input_{};
  bool member_ended_ = false;
};

ByteStream::ByteStream(const std::string& path, std::string_view if_empty)
    : file_(path), buffer_(kChunkBytes) {
  first_chunk_ = ReadContents();
  if (std::string_view(first_chunk_.data(), first_chunk_.size())
          .starts_with(kGzipStart)) {
    inflater_ = std::make_unique<Inflater>();
    file_offset_ = 0;
    first_chunk_ = ReadContents();
  }
  if (first_chunk_.empty())
    throw InputError(fmt::format("{} is empty; {}", path, if_empty));
  head_.assign(first_chunk_.data(), std::min(first_chunk_.size(), kHeadBytes));
}

ByteStream::~ByteStream() = default;

std::span<char> ByteStream::Next() {
  return first_chunk_.empty() ? ReadContents()
                              : std::exchange(first_chunk_, {});
}

std::span<char> ByteStream::ReadFile(std::span<char> buffer) {
  buffer = buffer.first(
      std::min<int64_t>(std::ssize(buffer), file_.size() - file_offset_));
  file_.ReadAt(file_offset_, std::as_writable_bytes(buffer));
  file_offset_ += std::ssize(buffer);
  return buffer;
}

std::span<char> ByteStream::ReadContents() {
  return gzipped() ? inflater_->Fill(buffer_, *this) : ReadFile(buffer_);
}

}  // namespace singa
