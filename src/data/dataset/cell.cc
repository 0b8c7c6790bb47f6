#include "data/dataset/cell.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>
#include <cmath>

#include "data/dataset/dataset_metadata.h"
#include "data/dataset/label_range.h"
#include "data/io/file_kind.h"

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

// The separator that `text` seems to use, if it starts with a number and one.
std::optional<char> OtherSeparator(std::string_view text,
                                   std::string_view separators) {
  // The comma is late, because it may be a decimal comma between the others.
  for (const char candidate : {';', '\t', '|', ',', ' '}) {
    const size_t at = text.find(candidate);
    if (at != std::string_view::npos &&
        separators.find(candidate) == std::string_view::npos &&
        IsNumeral(text.substr(0, at))) {
      return candidate;
    }
  }
  return std::nullopt;
}

bool IsNumeralWithCommas(std::string_view text) {
  std::string bare(text);
  return std::erase(bare, ',') > 0 && IsNumeral(bare);
}

// Looks for characters such as a no-break space, a mark of direction or a
// byte-order mark.
bool HasInvisibleCharacter(std::string_view text) {
  return text.find('\xc2') != std::string_view::npos ||
         text.find("\xe2\x80") != std::string_view::npos ||
         text.find(kByteOrderMark) != std::string_view::npos;
}

}  // namespace

std::string QuoteText(std::string_view text) {
  constexpr size_t kLongest = 40;
  const std::string_view shown = text.substr(0, kLongest);
  const bool is_legible =
      AsUtf8(shown) == shown && !HasInvisibleCharacter(shown);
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

bool IsCsvHeading(std::string_view text) {
  return !IsNumeral(text) && !IsNumeralWithCommas(text) &&
         !OtherSeparator(text, "") && text.find('\0') == std::string_view::npos;
}

bool IsCsvNumber(std::string_view text) {
  const size_t comma = text.find(',');
  if (comma == std::string_view::npos) return IsNumeral(text);
  std::string with_point(text);
  with_point[comma] = '.';
  return IsNumeral(with_point);
}

bool IsCsvMissing(std::string_view text) {
  constexpr std::array<std::string_view, 11> kMarks{
      "",    "?",   "NA",   "N/A",  "n/a", "#N/A",
      "nan", "NaN", "null", "NULL", "None"};
  return std::find(kMarks.begin(), kMarks.end(), text) != kMarks.end();
}

std::optional<std::string> ExplainGarbledCell(std::string_view text,
                                              std::string_view separators) {
  if (IsCsvNumber(text)) return std::nullopt;
  if (text.find('\0') != std::string_view::npos)
    return "has a zero byte in it; save the file as UTF-8 CSV, not UTF-16";
  if (text.find_first_of("\r\n") != std::string_view::npos)
    return "runs over the end of the line; close or remove its quote";
  std::string bare(text);
  std::erase_if(bare, [](char c) { return c == ',' || c == '.' || c == '\''; });
  if (IsNumeral(bare)) {
    return fmt::format(
        "is not a number; write one with a single decimal mark and no "
        "thousands separator{}",
        IsNumeralWithCommas(text) && separators.find(',') == std::string::npos
            ? ", or separator: \",\" if commas divide cells"
            : "");
  }
  if (const auto other = OtherSeparator(text, separators)) {
    return fmt::format(
        "is not a number; write a plain one such as -1.5. If cells are divided "
        "by {0}, write separator: {0} in store_conf",
        QuoteText(std::string(1, *other)));
  }
  return std::nullopt;
}

}  // namespace singa
