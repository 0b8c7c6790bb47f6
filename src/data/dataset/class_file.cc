#include "data/dataset/class_file.h"

#include <fmt/core.h>

#include <filesystem>

#include "base/error.h"
#include "data/dataset/cell.h"
#include "data/io/text_lines.h"

namespace singa {

std::vector<NamedClass> ReadClassFile(const std::string& kvfile) {
  const std::string path = ClassFileOf(kvfile);
  std::vector<NamedClass> classes;
  if (std::error_code ignored; !std::filesystem::exists(path, ignored))
    return classes;
  ForEachLine(path, "a list of class names",
              [&](int64_t number, std::string_view name) {
                if (name.empty()) return;
                const std::string place =
                    fmt::format("{}, line {}", path, number);
                if (number > std::ssize(classes) + 1) {
                  throw InputError(fmt::format(
                      "{}: an empty line comes before this name; remove it, "
                      "or write a class's name on it",
                      place));
                }
                classes.push_back({std::string(name), place});
              });
  return classes;
}

std::string ClassFileText(const std::vector<std::string>& names) {
  std::string text;
  for (const std::string& name : names) {
    if (name.find_first_of("\r\n\0", 0, 3) != std::string::npos) {
      throw InputError(fmt::format(
          "the class name {} does not fit on a line of a class list; rename "
          "the class",
          QuoteText(name)));
    }
    text += name + "\n";
  }
  return text;
}

}  // namespace singa
