#include "data/kaldi/ark_file.h"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <utility>

#include "data/io/file_kind.h"

namespace singa {
namespace {

using namespace std::string_view_literals;

constexpr size_t kLongestWord = 4096;

bool IsBlank(int byte) { return byte == ' ' || byte == '\t'; }
bool IsLineEnd(int byte) { return byte == '\n' || byte == '\r'; }
bool IsBracket(int byte) { return byte == '[' || byte == ']'; }

// Kaldi's programs take a kind of table, options and a command in one string.
const std::string& RefuseSpecifier(const std::string& path) {
  std::error_code ignored;
  if (std::filesystem::exists(path, ignored)) return path;
  for (const std::string_view start : {"ark:", "ark,", "scp:", "scp,"}) {
    if (!path.starts_with(start)) continue;
    throw InputError(fmt::format(
        "\"{}\" is a Kaldi specifier; write only the name of an archive, such "
        "as \"feats.ark\" or \"pdf.1.gz\". copy-feats and copy-int-vector make "
        "one from a pipe or an .scp",
        path));
  }
  return path;
}

}  // namespace

ArkFile::ArkFile(const std::string& path) : stream_(RefuseSpecifier(path)) {
  const FileKind kind = GuessFileKind(stream_.head());
  if (kind != FileKind::kArk && kind != FileKind::kText &&
      kind != FileKind::kUnknown) {
    throw WrongFormat(path, stream_.head(), "a Kaldi archive");
  }
  if (stream_.head().starts_with(kByteOrderMark))
    Bytes(std::ssize(kByteOrderMark));
}

bool ArkFile::NextUtterance() {
  while (IsBlank(Peek()) || IsLineEnd(Peek())) Skip();
  if (Peek() < 0) return false;
  const int64_t start = offset();
  std::string key;
  for (; Peek() > ' ' && key.size() < kLongestWord; Skip())
    key += static_cast<char>(Peek());
  if (!IsBlank(Peek())) {
    if (key_.empty())
      throw WrongFormat(stream_.path(), stream_.head(), "a Kaldi archive");
    if (Peek() < 0) {
      throw Error(
          "the file is cut off in the next key; copy or write it again");
    }
    // A text alignment of no frames may have lost its trailing blank.
    if (binary_ || !IsLineEnd(Peek())) {
      throw Error(fmt::format(
          "no key follows it at byte {}; the file is damaged, or holds other "
          "objects, such as posteriors. Write it again with copy-feats or "
          "ali-to-pdf",
          start + 1));
    }
  }
  key_ = std::move(key);
  if (IsBlank(Peek())) Skip();
  if (Peek() < 0) throw CutOff();
  binary_ = Peek() == '\0';
  if (binary_ && Bytes(2) != "\0B"sv)
    throw Error("its header is damaged; copy or write the file again");
  return true;
}

std::string_view ArkFile::Bytes(int64_t count) {
  buffer_.clear();
  while (std::ssize(buffer_) < count) {
    if (Peek() < 0) throw CutOff();
    const size_t part = std::min<size_t>(count - buffer_.size(), chunk_.size());
    buffer_.append(chunk_.data(), part);
    chunk_ = chunk_.subspan(part);
  }
  return buffer_;
}

int ArkFile::Peek() {
  if (chunk_.empty()) {
    chunk_ = stream_.Next();
    loaded_ += std::ssize(chunk_);
  }
  return chunk_.empty() ? -1 : static_cast<unsigned char>(chunk_.front());
}

std::string_view ArkFile::Word() {
  while (IsBlank(Peek())) Skip();
  if (IsBracket(Peek())) return Bytes(1);
  if (IsLineEnd(Peek())) {
    while (IsLineEnd(Peek()) || IsBlank(Peek())) Skip();
    return kLineEnd;
  }
  buffer_.clear();
  for (int byte = Peek();
       byte >= 0 && !IsBlank(byte) && !IsLineEnd(byte) && !IsBracket(byte);
       byte = Peek()) {
    if (buffer_.size() == kLongestWord)
      throw Error("it is neither text nor marked as binary; write it again");
    buffer_ += static_cast<char>(byte);
    Skip();
  }
  return buffer_;
}

InputError ArkFile::Error(std::string_view problem) const {
  return InputError{
      fmt::format("{}: {}", UtterancePlace(stream_.path(), key_), problem)};
}

InputError ArkFile::CutOff() const {
  return Error("the file is cut off; copy or write it again");
}

std::string UtterancePlace(std::string_view path, std::string_view key) {
  return fmt::format("{}, utterance \"{}\"", path, key);
}

}  // namespace singa
