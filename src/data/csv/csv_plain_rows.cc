#include "data/csv/csv_plain_rows.h"

#include <fast_float/fast_float.h>

#include <bit>
#include <cmath>
#include <cstring>
#include <utility>

#include "data/table/cell_value.h"

namespace singa {
namespace {

using namespace std::string_view_literals;

bool IsDigit(char letter) { return letter >= '0' && letter <= '9'; }

const char* SkipSpaces(const char* at) {
  while (*at == ' ') ++at;
  return at;
}

constexpr uint64_t kEachByte = 0x0101010101010101;

// The first byte that is `separator`, a quote or below it, as line ends are. It
// reads a word at a time, for the same reason as ReadDigits. With no one
// `separator`, any byte could be.
inline const char* SkipText(const char* at, char separator) {
  for (; separator != 0; at += sizeof(uint64_t)) {
    uint64_t word = 0;
    std::memcpy(&word, at, sizeof(word));
    const uint64_t marked = word ^ separator * kEachByte;
    const uint64_t found = (((marked - kEachByte) & ~marked) |
                            ((word - '#' * kEachByte) & ~word)) &
                           0x80 * kEachByte;
    if (found != 0) return at + std::countr_zero(found) / 8;
  }
  return at;
}

struct Digits {
  int count = 0;  // 0 if there are none, or more than seven.
  int64_t value = 0;
};

// Reads the digits at `at` as one little-endian word: a branch on each would be
// mispredicted in most cells.
inline Digits ReadDigits(const char* at) {
  uint64_t word = 0;
  std::memcpy(&word, at, sizeof(word));
  word ^= '0' * kEachByte;
  const uint64_t no_digits =
      ((word + (0x80 - 10) * kEachByte) | word) & (0x80 * kEachByte);
  const int count = std::countr_zero(no_digits) / 8 % 8;
  if (count == 0) return {};
  word <<= 8 * (8 - count);
  word = (word * 10 + (word >> 8)) & 0x00ff00ff00ff00ff;
  word = (word * 100 + (word >> 16)) & 0x0000ffff0000ffff;
  return {count, static_cast<uint32_t>(word * 10000 + (word >> 32))};
}

// ReadShortNumber and ReadAnyNumber return the end of the number at `at`, or
// null if there is none. `mark` is 0 if it can have no decimals.
// ReadShortNumber takes only numbers that are a quotient of two doubles, which
// one division rounds correctly.
const char* ReadShortNumber(const char* at, char mark, double& value) {
  static constexpr std::array<int32_t, 8> kPowers{
      1, 10, 100, 1'000, 10'000, 100'000, 1'000'000, 10'000'000};
  const int negative = *at == '-' ? 1 : 0;
  const Digits whole = ReadDigits(at += negative);
  if (whole.count == 0) return nullptr;
  at += whole.count;
  value = std::copysign(static_cast<double>(whole.value), -negative);
  if (mark == 0 || *at != mark) return at;
  const Digits decimals = ReadDigits(++at);
  at += decimals.count;
  const int32_t power = kPowers[decimals.count];
  value = static_cast<double>(whole.value * power + decimals.value) /
          ((1 - 2 * negative) * power);
  return at;
}

const char* ReadAnyNumber(const char* at, const char* end, char mark,
                          double& value) {
  if (*at == '+' && IsDigit(at[1])) ++at;
  const auto result = fast_float::from_chars_advanced(
      at, end, value,
      fast_float::parse_options(fast_float::chars_format::general, mark));
  return result.ec == std::errc() && FitsFloat(value) ? result.ptr : nullptr;
}

}  // namespace

PlainRows::PlainRows(std::string_view separators, std::vector<int32_t> slots)
    : slots_(std::move(slots)),
      separator_(separators.size() == 1 ? separators[0] : '\0'),
      spaces_separate_(separators.find(' ') != std::string::npos) {
  for (const unsigned char letter : "\0\t\r\n\""sv)
    traits_[letter] = kEndsPlainCell | kEndsQuoted;
  for (const unsigned char letter : separators)
    traits_[letter] |= kEndsPlainCell | (letter != ' ' ? kSeparator : 0);
}

bool PlainRows::Take(CsvText& text, char quoted_mark, std::span<double> numbers,
                     std::vector<Text>& texts) const {
  const char* at = text.rest.data();
  const char* const end = at + text.rest.size();
  const char bare_mark = Is(kSeparator, quoted_mark) ? '\0' : quoted_mark;
  bool is_empty = true;
  texts.clear();
  const int32_t* const last = &slots_.back();
  for (const int32_t* slot = slots_.data();; ++slot) {
    at = SkipSpaces(at);
    const bool quoted = *at == '"';
    if (quoted) ++at;
    const char* const start = at;
    const Trait ending = quoted ? kEndsQuoted : kEndsPlainCell;
    const auto ends_cell = [&](const char* number_end) {
      return number_end != nullptr && Is(ending, *number_end);
    };
    const char mark = quoted ? quoted_mark : bare_mark;
    double number = 0;
    if (*slot >= 0 &&
        (ends_cell(at = ReadShortNumber(start, mark, number)) ||
         (mark != 0 &&
          ends_cell(at = ReadAnyNumber(start, end, mark, number))))) {
      numbers[*slot] = KeepDigits(number);
      is_empty = false;
    } else {
      at = SkipText(start, separator_);
      while (!Is(ending, *at)) at = SkipText(at + 1, separator_);
      const std::string_view cell = WithoutSpaces({start, at});
      is_empty = is_empty && cell.empty();
      if (*slot != kSkipped) texts.push_back({slot - slots_.data(), cell});
    }
    if (quoted && *at++ != '"') return false;
    const bool spaced = *at == ' ';
    at = SkipSpaces(at);
    if (slot == last) break;
    if (Is(kSeparator, *at)) {
      ++at;
    } else if (!spaced || !spaces_separate_) {
      return false;
    }
  }
  while (Is(kSeparator, *at)) ++at;
  if (is_empty || (*at != '\n' && *at != '\r')) return false;
  const auto length = static_cast<size_t>(at - text.rest.data());
  if (length > kMaxRowBytes) return false;
  text.rest.remove_prefix(length + (at[0] == '\r' && at[1] == '\n' ? 2 : 1));
  ++text.line;
  return true;
}

}  // namespace singa
