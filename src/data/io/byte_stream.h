// The contents of a data file from start to end, gzipped or not.

#ifndef SINGA_DATA_IO_BYTE_STREAM_H_
#define SINGA_DATA_IO_BYTE_STREAM_H_

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/input_file.h"

namespace singa {

class ByteStream {
 public:
  // Throws InputError if the file cannot be opened or is empty.
  explicit ByteStream(
      const std::string& path,
      std::string_view if_empty = "a data file needs at least one record");
  ByteStream(const ByteStream&) = delete;
  ByteStream& operator=(const ByteStream&) = delete;
  ~ByteStream();

  [[nodiscard]] const std::string& path() const { return file_.path(); }
  [[nodiscard]] bool gzipped() const { return inflater_ != nullptr; }
  // The first 2 KiB of the contents, or all if there is less: enough for any
  // header, and to tell one format from another.
  [[nodiscard]] std::string_view head() const { return head_; }

  // The next chunk of the contents, valid until the next call; empty at the
  // end. Throws InputError if gzipped data is damaged or cut off.
  std::span<char> Next();

  // Hands over the file, which ends the stream.
  InputFile TakeFile() { return std::move(file_); }

 private:
  class Inflater;

  std::span<char> ReadFile(std::span<char> buffer);
  std::span<char> ReadContents();

  InputFile file_;
  int64_t file_offset_ = 0;
  std::unique_ptr<Inflater> inflater_;
  std::vector<char> buffer_;
  std::span<char> first_chunk_;  // Read for head(), and kept for Next().
  std::string head_;
};

}  // namespace singa

#endif  // SINGA_DATA_IO_BYTE_STREAM_H_
