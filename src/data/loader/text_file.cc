#include "data/loader/text_file.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <utility>

#include "data/io/example_data.h"
#include "data/io/file_kind.h"
#include "proto/job.pb.h"

namespace singa {
namespace {

constexpr std::string_view kNeedsText = "put the text to learn from in it";

void RefuseOtherFormats(const ByteStream& stream) {
  const FileKind kind = GuessFileKind(stream.head());
  if (kind == FileKind::kUtf16) {
    throw InputError(
        fmt::format("{} is UTF-16 text; save it as UTF-8", stream.path()));
  }
  if (kind == FileKind::kArchive) {
    throw InputError(fmt::format(
        "{} is an archive or a word processor's document; unpack it, or save "
        "it as plain text",
        stream.path()));
  }
}

}  // namespace

TextFile TextFile::Open(const Job& job, const CharRNNProto& conf,
                        int64_t memory_limit) {
  if (conf.path().empty()) {
    throw job.Error(conf, "path",
                    "char_rnn_conf names no text; write path: \"FILE\" in it");
  }
  try {
    ByteStream stream(conf.path(), kNeedsText);
    RefuseOtherFormats(stream);
    return {stream, memory_limit};
  } catch (const InputError& error) {
    throw job.Error(conf, "path",
                    error.what() + std::string(WhereToGet(conf.path())));
  }
}

TextFile::TextFile(ByteStream& stream, int64_t memory_limit)
    : path_(stream.path()),
      start_(stream.head().starts_with(kByteOrderMark)
                 ? std::ssize(kByteOrderMark)
                 : 0),
      contents_(ByteStore::Load(stream, memory_limit)) {
  if (size() == 0)
    throw InputError(fmt::format("{} is empty; {}", path_, kNeedsText));
  FindAlphabet();
}

void TextFile::FindAlphabet() {
  constexpr int64_t kChunkBytes = int64_t{256} << 10;
  std::array<bool, 256> seen{};
  std::vector<std::byte> scratch;
  int64_t line = 1;
  for (int64_t offset = 0; offset < size(); offset += kChunkBytes) {
    const int64_t count = std::min(kChunkBytes, size() - offset);
    for (const std::byte byte : View(offset, count, scratch)) {
      if (!std::exchange(seen[std::to_integer<size_t>(byte)], true))
        alphabet_.push_back({.byte = static_cast<char>(byte), .line = line});
      line += byte == std::byte{'\n'} ? 1 : 0;
    }
  }
}

std::string ByteText(char byte) {
  const auto code = static_cast<unsigned char>(byte);
  std::string name = fmt::format("\"{}\"", byte);
  if (code < ' ' || code == 0x7f) name = "a control character";
  if (code > 0x7f) name = "part of a character that is not ASCII";
  if (byte == '\t') name = "a tab";
  if (byte == '\n') name = "a newline";
  if (byte == '\r') name = "a carriage return";
  return fmt::format("byte 0x{:02x} ({})", code, name);
}

}  // namespace singa
