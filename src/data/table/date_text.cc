#include "data/table/date_text.h"

#include <fmt/chrono.h>

#include <array>
#include <chrono>
#include <utility>

namespace singa {
namespace {

// Each member takes what it names off the start of the text, if it is there.
class DateReader {
 public:
  explicit DateReader(std::string_view text) : rest_(text) {}

  [[nodiscard]] bool done() const { return rest_.empty(); }

  bool Take(char letter) {
    if (done() || rest_[0] != letter) return false;
    rest_.remove_prefix(1);
    return true;
  }
  bool Take(std::string_view word) {
    if (!rest_.starts_with(word)) return false;
    rest_.remove_prefix(word.size());
    return true;
  }

  std::optional<CellValue> Date(bool day_first) {
    Field day = NumberOrMonth();
    const char mark = Mark();
    if (mark == 0) return std::nullopt;
    Field month = NumberOrMonth();
    // A month such as 2024-01 stands for its first day.
    const bool is_month =
        done() && mark == '-' && day.digits == 4 && month.digits == 2;
    if (!is_month && Mark() != mark) return std::nullopt;
    Field year = is_month ? Field{1, 1} : Number();
    CellKind kind = CellKind::kDate;
    if (day.is_name || month.is_name) {
      if (day.is_name) std::swap(day, month);
    } else if (mark == ' ') {
      return std::nullopt;
    } else if (day.digits != 4) {
      // Otherwise it is more likely a code, or a version such as 1.2.10.
      if (year.digits != 4 && mark != '/' &&
          (mark != '.' || day.digits + month.digits != 4))
        return std::nullopt;
      kind = month.value > 12                ? CellKind::kMonthFirst
             : day.value > 12 || mark == '.' ? CellKind::kDayFirst
                                             : CellKind::kEitherOrder;
      if (kind == CellKind::kMonthFirst ||
          (kind == CellKind::kEitherOrder && !day_first))
        std::swap(day, month);
    }
    if (day.digits == 4) std::swap(day, year);
    // POSIX's rule for a year without its century.
    if (year.digits == 2) year.value += year.value < 69 ? 2000 : 1900;
    const std::chrono::year_month_day date =
        std::chrono::year{year.value} / month.value / day.value;
    if ((year.digits != 2 && year.digits != 4) || day.is_name ||
        day.digits > 2 || month.digits > 2 || !date.ok())
      return std::nullopt;
    const auto days = std::chrono::sys_days{date}.time_since_epoch().count();
    return CellValue{kind, 86400 * static_cast<double>(days)};
  }

  // Seconds since midnight in UTC.
  std::optional<double> Time() {
    Field hour = Number();
    if (hour.digits == 0 || hour.digits > 2 || !Take(':')) return std::nullopt;
    const Field minute = Number();
    const Field second = Take(':') ? Number() : Field{.digits = 2};
    if (hour.value > 23 || minute.digits != 2 || minute.value > 59 ||
        second.digits != 2 || second.value > 60)
      return std::nullopt;
    double fraction = 0;
    if (Take('.') || Take(',')) {
      for (double unit = 0.1; AtDigit(); unit /= 10) fraction += unit * Digit();
    }
    const double seconds = 60 * minute.value + second.value + fraction;
    if (done()) return 3600 * hour.value + seconds;
    Take(' ');
    if (Take("AM") || Take("am")) {
      hour.value %= 12;
    } else if (Take("PM") || Take("pm")) {
      hour.value = hour.value % 12 + 12;
    }
    return 3600 * hour.value + seconds - 60 * ZoneMinutes();
  }

 private:
  struct Field {
    int value = 0;
    int16_t digits = 0;  // Narrow, so that a Field fits a register.
    bool is_name = false;
  };

  [[nodiscard]] bool AtDigit() const {
    return !done() && rest_[0] >= '0' && rest_[0] <= '9';
  }
  int Digit() {
    const int digit = rest_[0] - '0';
    rest_.remove_prefix(1);
    return digit;
  }

  Field Number(int most_digits = 4) {
    int value = 0;
    int digits = 0;
    for (; digits < most_digits && AtDigit(); ++digits)
      value = 10 * value + Digit();
    return {value, static_cast<int16_t>(digits)};
  }

  Field NumberOrMonth() {
    constexpr std::array<std::string_view, 12> kMonths{
        "january", "february", "march",     "april",   "may",      "june",
        "july",    "august",   "september", "october", "november", "december"};
    if (AtDigit()) return Number();
    for (int month = 0; month < 12 && !done(); ++month) {
      const std::string_view name = kMonths[month];
      if ((rest_[0] | 0x20) != name[0]) continue;
      size_t same = 1;
      while (same < std::min(name.size(), rest_.size()) &&
             (rest_[same] | 0x20) == name[same])
        ++same;
      if (same < 3) continue;
      rest_.remove_prefix(same);
      return {.value = month + 1, .is_name = true};
    }
    return {};
  }

  // What divides the parts of a date, or 0.
  char Mark() {
    for (const char mark : {'-', '/', '.', ' '}) {
      if (Take(mark)) return mark;
    }
    return Take(", ") ? ' ' : 0;
  }

  int ZoneMinutes() {
    Take(' ');
    if (!Take('Z') && !Take("UTC")) Take("GMT");
    const int sign = Take('+') ? 1 : Take('-') ? -1 : 0;
    if (sign == 0) return 0;
    const int hours = Number(2).value;
    Take(':');
    return sign * (60 * hours + Number(2).value);
  }

  std::string_view rest_;
};

}  // namespace

std::optional<CellValue> DateOf(std::string_view text, bool day_first) {
  // The name of a month has three letters or more.
  if (text.size() < 4 || (text[0] >= 'A' && text[2] < 'A')) return std::nullopt;
  DateReader reader(text);
  std::optional<CellValue> date = reader.Date(day_first);
  if (!date) {
    reader = DateReader(text);
    date = {CellKind::kDate, 0};
  } else if (reader.done()) {
    return date;
  } else if (!reader.Take('T') && !reader.Take(' ') && !reader.Take(", ")) {
    return std::nullopt;
  }
  const std::optional<double> time = reader.Time();
  if (!time || !reader.done()) return std::nullopt;
  date->value += *time;
  return date;
}

std::string DateText(double seconds) {
  const std::tm time =
      fmt::gmtime(static_cast<std::time_t>(std::floor(seconds)));
  return std::fmod(seconds, 86400) == 0 ? fmt::format("{:%F}", time)
                                        : fmt::format("{:%F %T}", time);
}

}  // namespace singa
