#include "data/dataset/cell.h"

#include <fmt/format.h>
#include <utf8proc.h>

#include <algorithm>
#include <cctype>
#include <charconv>
#include <cmath>
#include <memory>

#include "data/dataset/label_range.h"

namespace singa {
namespace {

// As from_chars, but for the whole text, and a plus sign is allowed.
template <typename T>
std::errc Parse(std::string_view text, T& value) {
  if (text.starts_with('+') && !text.starts_with("+-")) text.remove_prefix(1);
  const char* end = text.data() + text.size();
  const std::from_chars_result result =
      std::from_chars(text.data(), end, value);
  return result.ptr == end ? result.ec : std::errc::invalid_argument;
}

bool IsNumeral(std::string_view text) {
  double ignored = 0;
  return Parse(text, ignored) != std::errc::invalid_argument;
}

bool IsPrintableAscii(std::string_view text) {
  bool is_printable = true;
  for (const char letter : text) is_printable &= letter >= ' ' && letter <= '~';
  return is_printable;
}

// Turns each kind of space into the plain one, and what is invisible into DEL.
utf8proc_int32_t PlainCharacter(utf8proc_int32_t code, void* /*data*/) {
  if (utf8proc_category(code) == UTF8PROC_CATEGORY_ZS || code == '\t')
    return ' ';
  const bool is_invisible = code == 0xad || code == 0x200b || code == 0x200e ||
                            code == 0x200f || code == 0x2060 || code == 0xfeff;
  return is_invisible ? 0x7f : code;
}

// Looks for characters such as a no-break space, a mark of direction or a
// byte-order mark. `text` is UTF-8.
bool HasInvisibleCharacter(std::string_view text) {
  const auto* bytes = reinterpret_cast<const utf8proc_uint8_t*>(text.data());
  for (int64_t at = 0; at < std::ssize(text);) {
    utf8proc_int32_t code = 0;
    at += utf8proc_iterate(bytes + at, std::ssize(text) - at, &code);
    const utf8proc_category_t category = utf8proc_category(code);
    if (code > '~' && category >= UTF8PROC_CATEGORY_ZS &&
        category <= UTF8PROC_CATEGORY_CF)
      return true;
  }
  return false;
}

// `text` itself if it is not UTF-8.
std::string Composed(std::string_view text, bool folds_case) {
  utf8proc_uint8_t* mapped = nullptr;
  const utf8proc_ssize_t size = utf8proc_map_custom(
      reinterpret_cast<const utf8proc_uint8_t*>(text.data()), std::ssize(text),
      &mapped,
      static_cast<utf8proc_option_t>(UTF8PROC_STABLE | UTF8PROC_COMPOSE |
                                     (folds_case ? UTF8PROC_CASEFOLD : 0)),
      PlainCharacter, nullptr);
  const std::unique_ptr<void, void (*)(void*)> owner(mapped, std::free);
  if (size < 0) return std::string(text);
  std::string composed(mapped, mapped + size);
  std::erase(composed, '\x7f');
  return composed;
}

}  // namespace

bool IsUtf8(std::string_view text) {
  if (IsPrintableAscii(text)) return true;
  const auto* bytes = reinterpret_cast<const utf8proc_uint8_t*>(text.data());
  utf8proc_int32_t code = 1;
  for (int64_t at = 0; at < std::ssize(text) && code > 0;)
    at += utf8proc_iterate(bytes + at, std::ssize(text) - at, &code);
  return code > 0;
}

std::string NormalText(std::string_view text, bool folds_case) {
  std::string normal = IsPrintableAscii(text) && !folds_case
                           ? std::string(text)
                           : Composed(text, folds_case);
  normal.erase(std::unique(normal.begin(), normal.end(),
                           [](char a, char b) { return a == ' ' && b == ' '; }),
               normal.end());
  if (normal.ends_with(' ')) normal.pop_back();
  if (normal.starts_with(' ')) normal.erase(0, 1);
  return normal;
}

std::string QuoteText(std::string_view text) {
  constexpr size_t kLongest = 40;
  size_t length = std::min(text.size(), kLongest);
  // A character of UTF-8 is not cut in two.
  while (length < text.size() && length > kLongest - 3 &&
         (text[length] & 0xc0) == 0x80)
    --length;
  const std::string_view shown = text.substr(0, length);
  const bool is_legible = IsUtf8(shown) && !HasInvisibleCharacter(shown);
  std::string quoted = "\"";
  for (const unsigned char letter : shown) {
    if (letter == '\t') {
      quoted += "\\t";
    } else if (letter < ' ' || letter == 0x7f ||
               (letter > '~' && !is_legible)) {
      quoted += fmt::format("\\x{:02x}", letter);
    } else {
      quoted += static_cast<char>(letter);
    }
  }
  return quoted + (text.size() > kLongest ? "...\"" : "\"");
}

std::string LowerCase(std::string text) {
  std::transform(text.begin(), text.end(), text.begin(),
                 [](unsigned char letter) { return std::tolower(letter); });
  return text;
}

std::optional<float> ParseCsvValue(std::string_view text) {
  float value = 0;
  const std::errc error = Parse(text, value);
  if (error == std::errc() && std::isfinite(value)) return value;
  // from_chars also refuses a number that is merely too near zero.
  double wide = 0;
  if (error == std::errc::result_out_of_range &&
      Parse(text, wide) == std::errc() && std::abs(wide) < 1) {
    return static_cast<float>(wide);
  }
  return std::nullopt;
}

std::optional<int32_t> ParseCsvLabel(std::string_view text) {
  double value = 0;
  return Parse(text, value) == std::errc() ? AsLabel(value) : std::nullopt;
}

bool IsCsvNumber(std::string_view text) {
  const size_t comma = text.find(',');
  if (comma == std::string_view::npos) return IsNumeral(text);
  std::string with_point(text);
  with_point[comma] = '.';
  return IsNumeral(with_point);
}

bool IsCsvMissing(std::string_view text) {
  return std::any_of(
      kMissingMarks.begin(), kMissingMarks.end(), [&](std::string_view mark) {
        return mark.size() == text.size() &&
               (mark.empty() || (mark[0] == text[0] && mark == text));
      });
}

}  // namespace singa
