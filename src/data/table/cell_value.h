// What the text of a table's cell means.

#ifndef SINGA_DATA_TABLE_CELL_VALUE_H_
#define SINGA_DATA_TABLE_CELL_VALUE_H_

#include <array>
#include <cmath>
#include <cstdint>
#include <limits>
#include <string>
#include <string_view>

#include "data/dataset/element.h"

namespace singa {

enum class CellKind : uint8_t {
  kMissing,
  // Numbers: with no decimal mark in question, with a point or a comma, and
  // with one that could as well mark thousands, as in 1.250 and 1,250.
  kNumber,
  kPoint,
  kComma,
  kPointOrThousands,
  kCommaOrThousands,
  // Dates: with no order in question, such as 25/01/2024, such as 01/25/2024,
  // and such as 01/02/2024.
  kDate,
  kDayFirst,
  kMonthFirst,
  kEitherOrder,
  kBoolean,
  kText,
  kNotUtf8,
};

inline bool IsNumber(CellKind kind) {
  return kind >= CellKind::kNumber && kind <= CellKind::kCommaOrThousands;
}
inline bool IsDate(CellKind kind) {
  return kind >= CellKind::kDate && kind <= CellKind::kEitherOrder;
}

inline constexpr double kNoValue = std::numeric_limits<double>::quiet_NaN();

struct CellValue {
  // A written `decimal_mark` lets the other mark separate thousands. A number
  // may have a currency sign, or a percent sign, which divides it by 100.
  // `day_first` settles a date of either order.
  static CellValue Of(std::string_view text, char decimal_mark = 0,
                      bool day_first = false);

  CellKind kind;
  double value = kNoValue;  // The x of ColumnEncoding.
};

// `number` as a float, unless it is large.
inline double KeepDigits(double number) {
  return std::abs(number) < kLargeNumber ? static_cast<float>(number) : number;
}

// The shortest text of a number that has come through KeepDigits.
std::string NumberText(double cell);

inline bool FitsFloat(double number) {
  return std::abs(number) < 0x1.ffffffp127;
}

// A spreadsheet may write the class or category 2 as 2.0.
std::string_view WithoutZeroDecimals(std::string_view name);
// The category that `text` spells.
std::string CategoryOf(std::string_view text);

// The decimal mark with which `text` is a number, perhaps with the other mark
// between its thousands. 0 if there is none.
char DecimalMarkOf(std::string_view text);

// `text` as ColumnEncoding::missing_marks would list it: a number in its
// shortest form, and other text in its normal one.
std::string MissingMarkOf(std::string_view text, char decimal_mark);

// What a boolean column may hold, in lower case: no and yes in turn.
inline constexpr std::array<std::string_view, 12> kNoAndYes{
    "false", "true", "no", "yes", "f", "t", "n", "y", "0", "1", "0.0", "1.0"};
// 0 or 1 for one of those in any case, and else NaN.
double BooleanOf(std::string_view text);

// The number that stands for the category `text` until it is encoded: a hash.
double CategoryKey(std::string_view text);

}  // namespace singa

#endif  // SINGA_DATA_TABLE_CELL_VALUE_H_
