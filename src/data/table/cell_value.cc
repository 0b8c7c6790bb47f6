#include "data/table/cell_value.h"

#include <fast_float/fast_float.h>
#include <fmt/format.h>
#include <xxhash.h>

#include <algorithm>
#include <array>
#include <optional>
#include <string>

#include "data/dataset/cell.h"
#include "data/table/date_text.h"

namespace singa {
namespace {

constexpr std::string_view kDigits = "0123456789";

// Takes `sign` off either end of `text`, with a space beside it.
bool TakeSign(std::string& text, std::string_view sign) {
  const size_t start = text.starts_with('-') ? 1 : 0;
  if (text.ends_with(sign)) {
    text.resize(text.size() - sign.size());
    if (text.ends_with(' ')) text.pop_back();
    return true;
  }
  if (text.compare(start, sign.size(), sign) != 0) return false;
  text.erase(start, sign.size() + (text[start + sign.size()] == ' ' ? 1 : 0));
  return true;
}

// Whether `number` has one to three digits up to `at`, and three after it.
bool CouldGroupThousands(std::string_view number, size_t at) {
  const size_t start = number.starts_with('-') ? 1 : 0;
  const size_t end =
      std::min(number.find_first_not_of(kDigits, at + 1), number.size());
  return at > start && at <= start + 3 && number[start] != '0' &&
         end == at + 4 && number.find_first_of("eE") == std::string::npos;
}

void RemoveThousandsMarks(std::string& number, char decimal_mark) {
  const size_t first = number.find_first_of(".,' ");
  if (first == std::string::npos || number[first] == decimal_mark ||
      !CouldGroupThousands(number, first))
    return;
  const char mark = number[first];
  for (size_t at = first; number[at] == mark; at += 3) {
    if (std::min(number.find_first_not_of(kDigits, at + 1), number.size()) !=
        at + 4)
      return;
    number.erase(at, 1);
  }
}

std::optional<CellValue> NumberOf(std::string text, char decimal_mark) {
  constexpr std::array<std::string_view, 5> kCurrencies{"$", "€", "£", "¥",
                                                        "₹"};
  const double divisor = TakeSign(text, "%") ? 100 : 1;
  for (const std::string_view sign : kCurrencies) {
    if (TakeSign(text, sign)) break;
  }
  if (text.starts_with("−")) text.replace(0, 3, "-");
  if (text.starts_with('+') && !text.starts_with("+-")) text.erase(0, 1);
  if (decimal_mark != 0) RemoveThousandsMarks(text, decimal_mark);
  CellValue cell{CellKind::kNumber};
  if (const size_t at = text.find_first_of(".,"); at != std::string::npos) {
    const bool groups = decimal_mark == 0 && CouldGroupThousands(text, at);
    cell.kind = text[at] == '.'
                    ? (groups ? CellKind::kPointOrThousands : CellKind::kPoint)
                    : (groups ? CellKind::kCommaOrThousands : CellKind::kComma);
    text[at] = '.';
  }
  const char* const end = text.data() + text.size();
  const auto result = fast_float::from_chars(text.data(), end, cell.value);
  if (result.ec != std::errc() || result.ptr != end || !FitsFloat(cell.value))
    return std::nullopt;
  cell.value = KeepDigits(cell.value / divisor);
  return cell;
}

}  // namespace

CellValue CellValue::Of(std::string_view text, char decimal_mark,
                        bool day_first) {
  // Dates and codes seldom recur, so they are told quickly.
  if (const auto date = DateOf(text, day_first)) return *date;
  if (!IsUtf8(text)) return {CellKind::kNotUtf8};
  std::string plain = NormalText(text);
  if (plain != text) {
    if (const auto date = DateOf(plain, day_first)) return *date;
  }
  bool has_digit = false;
  bool has_letter = false;  // Other than that of an exponent.
  for (const char letter : plain) {
    has_digit |= letter >= '0' && letter <= '9';
    has_letter |= letter >= 'A' && letter <= 'z' && (letter | 0x20) != 'e';
  }
  if (has_digit && !has_letter)
    return NumberOf(std::move(plain), decimal_mark)
        .value_or(CellValue{CellKind::kText});
  if (IsCsvMissing(plain)) return {CellKind::kMissing};
  const double answer =
      has_digit || plain.size() == 1 ? kNoValue : BooleanOf(plain);
  return {std::isnan(answer) ? CellKind::kText : CellKind::kBoolean, answer};
}

std::string_view WithoutZeroDecimals(std::string_view name) {
  const size_t mark =
      name.find_first_not_of(kDigits, name.starts_with('-') ? 1 : 0);
  if (mark == 0 || mark == std::string_view::npos) return name;
  const std::string_view rest = name.substr(mark);
  const bool are_zeros =
      rest.size() > 1 && (rest[0] == '.' || rest[0] == ',') && rest != ",000" &&
      rest.find_first_not_of('0', 1) == std::string_view::npos;
  return are_zeros ? name.substr(0, mark) : name;
}

std::string CategoryOf(std::string_view text) {
  return NormalText(WithoutZeroDecimals(text));
}

char DecimalMarkOf(std::string_view text) {
  for (const char mark : {'.', ','}) {
    if (IsNumber(CellValue::Of(text, mark).kind)) return mark;
  }
  return 0;
}

std::string MissingMarkOf(std::string_view text, char decimal_mark) {
  const CellValue cell = CellValue::Of(text, decimal_mark);
  return IsNumber(cell.kind) ? NumberText(cell.value) : NormalText(text);
}

std::string NumberText(double cell) {
  return std::abs(cell) < kLargeNumber
             ? fmt::to_string(static_cast<float>(cell))
             : fmt::to_string(cell);
}

double BooleanOf(std::string_view text) {
  const auto* found = std::find(kNoAndYes.begin(), kNoAndYes.end(),
                                LowerCase(std::string(text)));
  if (found == kNoAndYes.end()) return kNoValue;
  return static_cast<double>((found - kNoAndYes.begin()) % 2);
}

// A double holds 53 bits exactly. The highest keeps a key from being small.
double CategoryKey(std::string_view text) {
  return static_cast<double>(XXH3_64bits(text.data(), text.size()) >> 12 |
                             uint64_t{1} << 52);
}

}  // namespace singa
