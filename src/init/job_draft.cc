#include "init/job_draft.h"

#include <fmt/core.h>

#include "data/dataset/cell.h"

namespace singa {

std::string JobString(std::string_view text) {
  const bool is_utf8 = IsUtf8(text);
  std::string quoted = "\"";
  for (const char letter : text) {
    const auto byte = static_cast<unsigned char>(letter);
    if (byte < ' ' || byte == 0x7f || (byte > 0x7f && !is_utf8)) {
      quoted += fmt::format("\\{:03o}", byte);
    } else {
      if (letter == '"' || letter == '\\') quoted += '\\';
      quoted += letter;
    }
  }
  return quoted + '"';
}

}  // namespace singa
