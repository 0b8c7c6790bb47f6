// A Kaldi archive from start to end: a key, then its object, and so on.

#ifndef SINGA_DATA_KALDI_ARK_FILE_H_
#define SINGA_DATA_KALDI_ARK_FILE_H_

#include <cstdint>
#include <cstring>
#include <span>
#include <string>
#include <string_view>

#include "base/error.h"
#include "data/io/byte_stream.h"

namespace singa {

// Every call may throw InputError. A view is valid until the next call.
class ArkFile {
 public:
  // What Word gives at the end of a line, and at the end of the file.
  static constexpr std::string_view kLineEnd = "\n";
  static constexpr std::string_view kFileEnd{};

  explicit ArkFile(const std::string& path);

  // Reads the next key, and the mark of a binary object. False at the end.
  bool NextUtterance();
  [[nodiscard]] const std::string& key() const { return key_; }
  [[nodiscard]] bool binary() const { return binary_; }

  // The next `count` bytes of a binary object. Memory grows with what the file
  // holds, not with `count`, which may come from a damaged header.
  std::string_view Bytes(int64_t count);
  template <typename T>
  T Value() {
    T value{};
    std::memcpy(&value, Bytes(sizeof(T)).data(), sizeof(T));
    return value;
  }
  // The next byte, which stays unread; -1 at the end.
  int Peek();
  // The offset of the next byte in the contents.
  [[nodiscard]] int64_t offset() const { return loaded_ - std::ssize(chunk_); }

  // The next word of a text object: what lies between blanks. A bracket is a
  // word.
  std::string_view Word();

  [[nodiscard]] ByteStream& stream() { return stream_; }
  // An error that names the file and the utterance, then `problem`.
  [[nodiscard]] InputError Error(std::string_view problem) const;
  [[nodiscard]] InputError CutOff() const;

 private:
  void Skip() { chunk_ = chunk_.subspan(1); }

  ByteStream stream_;
  std::span<char> chunk_;  // The unread rest of the stream's last chunk.
  int64_t loaded_ = 0;
  std::string key_;
  bool binary_ = false;
  std::string buffer_;
};

// Such as `feats.ark, utterance "a01"`.
std::string UtterancePlace(std::string_view path, std::string_view key);

}  // namespace singa

#endif  // SINGA_DATA_KALDI_ARK_FILE_H_
