// The text of a kCharRNN layer, as bytes.

#ifndef SINGA_DATA_LOADER_TEXT_FILE_H_
#define SINGA_DATA_LOADER_TEXT_FILE_H_

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "config/job.h"
#include "data/io/byte_store.h"

namespace singa {

// The file may be gzipped. A byte-order mark at its start is not part of the
// text.
class TextFile {
 public:
  struct Occurrence {
    char byte = 0;
    int64_t line = 0;  // From 1.
  };

  // Reads conf.path() through, and keeps it in memory if it has up to
  // `memory_limit` bytes. Throws InputError, with the position in the job.
  static TextFile Open(const Job& job, const CharRNNProto& conf,
                       int64_t memory_limit);

  [[nodiscard]] const std::string& path() const { return path_; }
  [[nodiscard]] int64_t size() const { return contents_.size() - start_; }
  [[nodiscard]] int64_t memory_bytes() const {
    return contents_.memory_bytes();
  }
  // The first occurrence of each distinct byte, in the order of the text. Not
  // empty.
  [[nodiscard]] const std::vector<Occurrence>& alphabet() const {
    return alphabet_;
  }

  // Bytes of the text, as ByteStore::View gives them.
  std::span<const std::byte> View(int64_t offset, int64_t count,
                                  std::vector<std::byte>& scratch) const {
    return contents_.View(start_ + offset, count, scratch);
  }

 private:
  TextFile(ByteStream& stream, int64_t memory_limit);

  void FindAlphabet();

  std::string path_;
  int64_t start_;
  ByteStore contents_;
  std::vector<Occurrence> alphabet_;
};

// Such as `byte 0x61 ("a")`, for a message.
std::string ByteText(char byte);

}  // namespace singa

#endif  // SINGA_DATA_LOADER_TEXT_FILE_H_
