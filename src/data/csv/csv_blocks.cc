#include "data/csv/csv_blocks.h"

#include <fmt/format.h>

#include <algorithm>
#include <cerrno>
#include <cstdint>
#include <utility>

#include "base/error.h"
#include "data/csv/csv_splitter.h"
#include "data/io/file_kind.h"

namespace singa {
namespace {

constexpr size_t kBlockBytes = size_t{1} << 20;

// The length of the whole rows that `text` starts with. A line end lies between
// rows if an even number of quotes comes before it.
size_t WholeRows(std::string_view text) {
  // With a sum of one byte, this loop is a few vector instructions.
  uint8_t quotes = 0;
  for (const char letter : text) quotes += letter == '"' ? 1 : 0;
  bool quoted = quotes % 2 == 1;
  for (size_t end = text.size(); end > 0; --end) {
    const char letter = text[end - 1];
    quoted ^= letter == '"';
    // A CR at the very end may be half of a CRLF.
    if (!quoted && (letter == '\n' || (letter == '\r' && end < text.size())))
      return end;
  }
  return 0;
}

}  // namespace

CsvBlocks::CsvBlocks(const std::string& path, std::string encoding)
    : stream_(path), encoding_(std::move(encoding)) {
  const FileKind kind = GuessFileKind(stream_.head());
  if (kind == FileKind::kUtf16) {
    encoding_ = "UTF-16";
  } else if (kind != FileKind::kText && kind != FileKind::kUnknown) {
    throw WrongFormat(path, stream_.head(), "a CSV file");
  }
  if (!encoding_.empty()) {
    iconv_t converter = iconv_open("UTF-8", encoding_.c_str());
    if (reinterpret_cast<intptr_t>(converter) == -1) {
      throw InputError(fmt::format(
          "the `encoding` \"{}\" is unknown; write one that `iconv -l` lists, "
          "such as \"windows-1252\"",
          encoding_));
    }
    converter_.reset(converter);
  }
  AppendChunk(rest_);
  if (rest_.starts_with(kByteOrderMark)) rest_.erase(0, kByteOrderMark.size());
}

std::string CsvBlocks::Next() {
  std::string block = std::exchange(rest_, {});
  for (size_t wanted = kBlockBytes; !ended_; wanted *= 2) {
    block.reserve(wanted + kBlockBytes / 2);
    while (!ended_ && block.size() < wanted) AppendChunk(block);
    if (const size_t whole = WholeRows(block); !ended_ && whole > 0) {
      rest_ = block.substr(whole);
      block.resize(whole);
      break;
    }
    if (block.size() > kMaxRowBytes) ended_ = true;
    wanted = std::min(wanted, kMaxRowBytes / 2 + 1);
  }
  return block;
}

void CsvBlocks::AppendChunk(std::string& text) {
  const std::span<char> chunk = stream_.Next();
  ended_ = chunk.empty();
  (converter_ ? unconverted_ : text).append(chunk.data(), chunk.size());
  if (converter_) AppendConverted(text);
}

void CsvBlocks::AppendConverted(std::string& text) {
  char* from = unconverted_.data();
  size_t unread = unconverted_.size();
  size_t room = 4 * unread;
  text.resize(text.size() + room);
  char* to = text.data() + text.size() - room;
  // EINVAL is a character that the next chunk completes.
  if (iconv(converter_.get(), &from, &unread, &to, &room) == SIZE_MAX &&
      (errno != EINVAL || ended_)) {
    throw InputError(
        fmt::format("{}: its {} text is damaged or cut off; check `encoding`, "
                    "or save it again as UTF-8 CSV",
                    stream_.path(), encoding_));
  }
  text.resize(text.size() - room);
  unconverted_.erase(0, unconverted_.size() - unread);
}

}  // namespace singa
