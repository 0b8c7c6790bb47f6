#include "data/io/text_lines.h"

#include <utility>

#include "data/io/byte_stream.h"
#include "data/io/file_kind.h"

namespace singa {

void ForEachLine(const std::string& path, std::string_view expected,
                 const std::function<void(int64_t, std::string_view)>& visit) {
  constexpr size_t kLongestLine = size_t{1} << 20;
  ByteStream stream(path, "it must be " + std::string(expected));
  const std::string_view head = stream.head();
  const FileKind kind = GuessFileKind(head);
  if (kind != FileKind::kText && kind != FileKind::kUnknown)
    throw WrongFormat(path, head, expected);

  int64_t number = 0;
  std::string line;
  char previous = 0;
  size_t skipped = head.starts_with(kByteOrderMark) ? kByteOrderMark.size() : 0;
  for (std::span<char> chunk; !(chunk = stream.Next()).empty();) {
    for (const char letter : chunk.subspan(std::exchange(skipped, 0))) {
      if (letter == '\0' || line.size() > kLongestLine)
        throw WrongFormat(path, head, expected);
      if (letter != '\r' && letter != '\n') {
        line += letter;
      } else if (letter == '\r' || previous != '\r') {
        visit(++number, std::exchange(line, {}));
      }
      previous = letter;
    }
  }
  if (!line.empty()) visit(++number, line);
}

}  // namespace singa
