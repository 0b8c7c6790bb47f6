#include "data/csv/csv_rows.h"

#include <fmt/format.h>

#include <algorithm>
#include <unordered_map>
#include <utility>

#include "base/error.h"
#include "data/csv/csv_faults.h"
#include "data/csv/csv_plain_rows.h"
#include "data/dataset/cell.h"

namespace singa {
namespace {

constexpr size_t kMaxClassNameBytes = 1000;

// Whether the comma could separate thousands: "1,234", but not "0,234" or
// "1,23".
bool CouldGroupThousands(std::string_view number) {
  if (number.starts_with('-') || number.starts_with('+'))
    number.remove_prefix(1);
  const size_t comma = number.find(',');
  return comma >= 1 && comma <= 3 && number[0] != '0' &&
         number.size() == comma + 4 &&
         number.find_first_of("eE") == std::string_view::npos;
}

// A spreadsheet may write the class 2 as 2.0.
std::string_view WithoutZeroDecimals(std::string_view name) {
  const size_t mark = name.find_last_not_of('0');
  if (mark == std::string_view::npos || mark + 1 == name.size() ||
      (name[mark] != '.' && name[mark] != ',')) {
    return name;
  }
  return ParseCsvLabel(name.substr(0, mark)) ? name.substr(0, mark) : name;
}

class RowParser {
 public:
  RowParser(const CsvForm& form, const CsvPosition& start)
      : form_(form),
        plain_(form),
        splitter_(form.options.path, form.separators),
        numbers_(form.features() + form.targets()),
        position_(start) {}

  CsvSamples Run(std::string_view block, std::vector<float> spare) && {
    samples_.values = std::move(spare);
    samples_.values.clear();
    CsvText text{block, position_.line};
    while (!text.rest.empty()) {
      position_.line = text.line;
      std::string_view label;
      if (plain_.Take(text, position_.decimal, numbers_, label)) {
        if (HasClasses()) AddClass(label, form_.columns.labels[0]);
      } else if (!TakeAnyRow(text)) {
        continue;
      }
      AddSample();
      if (form_.options.first_only) break;
    }
    position_.line = text.line;
    samples_.end = position_;
    return std::move(samples_);
  }

 private:
  [[nodiscard]] bool HasClasses() const {
    return form_.label_kind == LabelKind::kClassNumber ||
           form_.label_kind == LabelKind::kClassName;
  }

  // Returns false for an empty row. Empty cells at the end of a row are only
  // trailing separators.
  bool TakeAnyRow(CsvText& text) {
    splitter_.Take(text, row_);
    const int64_t count = form_.columns.count;
    if (row_.filled() == 0) {
      if (count == 1 && position_.gap == 0) position_.gap = row_.line;
      return false;
    }
    if (row_.extent() > count || std::ssize(row_.cells) < count)
      throw WrongCellCount(form_, row_, /*unended=*/text.line == row_.line);
    for (int64_t place = 0; place < count; ++place) {
      const int32_t slot = form_.slots[place];
      if (slot == CsvForm::kClass) AddClass(row_.cells[place], place);
      if (slot >= 0) numbers_[slot] = NumberOf(row_.cells[place], place);
    }
    return true;
  }

  void AddSample() {
    // Skipping an empty line would shift a column of targets against their
    // inputs.
    if (position_.gap != 0) {
      throw InputError(fmt::format(
          "{}, line {}: the line is empty, which in a file of one column may "
          "be a missing value; fill it in or remove it",
          form_.options.path, position_.gap));
    }
    const auto targets = numbers_.begin() + form_.features();
    samples_.values.insert(samples_.values.end(), numbers_.begin(), targets);
    samples_.targets.insert(samples_.targets.end(), targets, numbers_.end());
  }

  float NumberOf(std::string_view cell, int64_t place) {
    const std::optional<float> missing = form_.options.table.missing_value;
    if (missing && form_.slots[place] < form_.features() && IsCsvMissing(cell))
      return *missing;
    const std::optional<float> value = ParseCsvValue(WithPoint(cell, place));
    if (!value) throw BadCell(form_, position_.line, place, cell);
    return *value;
  }

  void AddClass(std::string_view cell, int64_t place) {
    const std::optional<int32_t> label =
        form_.label_kind == LabelKind::kClassName
            ? FindClass(WithoutZeroDecimals(cell), place)
            : ParseCsvLabel(WithPoint(cell, place));
    if (!label) throw BadCell(form_, position_.line, place, cell);
    samples_.labels.push_back(*label);
    samples_.lines.push_back(position_.line);
  }

  std::optional<int32_t> FindClass(std::string_view name, int64_t place) {
    scratch_ = name;
    if (const auto found = classes_.find(scratch_); found != classes_.end())
      return found->second;
    using namespace std::string_view_literals;
    if (name.empty() || name.size() > kMaxClassNameBytes ||
        name.find_first_of("\0\r\n"sv) != std::string_view::npos ||
        (!form_.options.label_kind && IsCsvNumber(name))) {
      return std::nullopt;
    }
    samples_.classes.push_back({scratch_, position_.line, place});
    return classes_.emplace(scratch_, classes_.size()).first->second;
  }

  // `cell` with a decimal point. A file with both marks could mean either as a
  // thousands separator.
  std::string_view WithPoint(std::string_view cell, int64_t place) {
    const auto* const mark = std::find_if(
        cell.begin(), cell.end(), [](char c) { return c == '.' || c == ','; });
    if (mark == cell.end()) return cell;
    scratch_ = cell;
    scratch_[mark - cell.begin()] = '.';
    DecimalMark& decimal = position_.decimal;
    if (decimal.certain && decimal.mark == *mark) return scratch_;
    if (!ParseCsvValue(scratch_)) return cell;
    if (decimal.mark != 0 && decimal.mark != *mark)
      throw OtherDecimalMark(form_, position_.line, place, cell);
    decimal = {*mark, *mark == '.' || form_.separators == ";" ||
                          !CouldGroupThousands(cell)};
    if (!decimal.certain && !samples_.ambiguous_comma)
      samples_.ambiguous_comma = {std::string(cell), position_.line, place};
    return scratch_;
  }

  const CsvForm& form_;
  PlainRows plain_;
  CsvSplitter splitter_;
  CsvRow row_;
  std::vector<float> numbers_;  // One row, by CsvForm::slots.
  CsvPosition position_;        // Where the current row is.
  std::unordered_map<std::string, int32_t> classes_;
  std::string scratch_;
  CsvSamples samples_;
};

}  // namespace

CsvSamples ParseCsvRows(std::string_view text, const CsvForm& form,
                        const CsvPosition& start, std::vector<float> spare) {
  return RowParser(form, start).Run(text, std::move(spare));
}

}  // namespace singa
