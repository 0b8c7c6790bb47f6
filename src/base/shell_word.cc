#include "base/shell_word.h"

#include <algorithm>
#include <cctype>

namespace singa {

std::string ShellWord(std::string_view text) {
  const auto is_plain = [](unsigned char letter) {
    return std::isalnum(letter) != 0 ||
           std::string_view("+,-./:@_").find(static_cast<char>(letter)) !=
               std::string_view::npos;
  };
  if (!text.empty() && std::all_of(text.begin(), text.end(), is_plain))
    return std::string(text);
  std::string word = "'";
  for (const char letter : text)
    word += letter == '\'' ? R"('\'')" : std::string(1, letter);
  return word + "'";
}

}  // namespace singa
