#include "data/csv/csv_faults.h"

#include <fmt/format.h>

#include <algorithm>

#include "data/dataset/cell.h"

namespace singa {
namespace {

// The column's name or number, as the job would write it.
std::string ColumnText(const CsvForm& form, int64_t place) {
  const std::vector<std::string>& names = form.columns.names;
  return QuoteText(names.empty() || names[place].empty()
                       ? std::to_string(place + 1)
                       : names[place]);
}

// Where the label is the first column only by default, it may well be the last.
std::string HowToChooseLabel(const CsvForm& form) {
  if (!form.options.table.label_columns.empty()) return "";
  return fmt::format(
      ". If the label is in another column, name that, as in label_column: {}; "
      "if there is none, write has_label: false",
      ColumnText(form, form.columns.count - 1));
}

// Advice for a row that may be a header or a title.
std::string_view HowToSkipRow(const CsvForm& form, int64_t line, int64_t place,
                              std::string_view cell) {
  const std::vector<std::string>& names = form.columns.names;
  if (!names.empty() && names[place] == cell)
    return ". If the line repeats the header, delete it";
  if (line != form.first_line) return "";
  return names.empty()
             ? ". If the line is a header, write has_header: true; if "
               "it is a title, delete it"
             : ". If the line is a second header, delete it";
}

std::string WhyNoClass(const CsvForm& form, int64_t line,
                       std::string_view cell) {
  const bool is_first = line == form.first_line;
  if (form.label_kind == LabelKind::kClassNumber && IsCsvNumber(cell)) {
    return "is not a label, which is a whole number from 0 or a name; for "
           "regression, write label_type: kRealValue" +
           (is_first ? HowToChooseLabel(form) : "");
  }
  if (form.label_kind == LabelKind::kClassName && !IsCsvNumber(cell))
    return "is too long for the name of a class; name the column of the "
           "classes as `label_column`";
  if (form.options.label_kind) {
    return "is not a number, but the job has label_type: kClassNumber; correct "
           "one of them";
  }
  const bool among_names = form.label_kind == LabelKind::kClassName;
  return fmt::format(
      "is {0}, but the label of line {1} is {2}; correct the wrong one, delete "
      "line {1} if it is a header, or write label_type: kClassName if both "
      "name "
      "classes",
      among_names ? "a number" : "not a number", form.first_line,
      among_names ? "a name" : "one");
}

std::string WhyNoNumber(const CsvForm& form, int64_t line, int64_t place,
                        std::string_view cell) {
  const bool is_target = form.slots[place] >= form.features();
  if (!is_target && IsCsvMissing(cell)) {
    return fmt::format(
        "is not a {}number; correct it, remove the line, or write "
        "`missing_value` to put a number in its place",
        IsCsvNumber(cell) ? "finite " : "");
  }
  if (IsCsvNumber(cell))
    return "is not a finite 32-bit number; correct it or remove the line";
  if (is_target) {
    return "is not a number, as a real-valued target must be; correct it or "
           "remove the line";
  }
  return fmt::format(
      "is not a number; write a plain one such as -1.5, with no unit or "
      "thousands separator. If the whole column is text, leave it out with "
      "ignore_column: {0}{1}",
      ColumnText(form, place),
      line == form.first_line && form.options.table.label_columns.empty()
          ? ", or if it has the classes, write label_column: " +
                ColumnText(form, place)
          : "");
}

}  // namespace

InputError BadCell(const CsvForm& form, int64_t line, int64_t place,
                   std::string_view cell) {
  const int32_t slot = form.slots[place];
  if (cell.empty()) {
    const bool is_feature = slot >= 0 && slot < form.features();
    return InputError{fmt::format(
        "{}: the cell is empty; fill it in{}{}", form.Place(line, place),
        is_feature ? ", remove the line, or write `missing_value` to put a "
                     "number in its place"
                   : " or remove the line, as each sample needs its label",
        HowToSkipRow(form, line, place, " "))};
  }
  std::optional<std::string> cause = ExplainGarbledCell(cell, form.separators);
  if (cause && slot >= 0 && slot < form.features())
    *cause += ", or leave the column out with ignore_column: " +
              ColumnText(form, place);
  if (!cause) {
    cause = slot == CsvForm::kClass ? WhyNoClass(form, line, cell)
                                    : WhyNoNumber(form, line, place, cell);
  }
  return InputError{fmt::format("{}: {} {}{}", form.Place(line, place),
                                QuoteText(cell), cause.value(),
                                HowToSkipRow(form, line, place, cell))};
}

InputError OtherDecimalMark(const CsvForm& form, int64_t line, int64_t place,
                            std::string_view cell) {
  const char found = cell[cell.find_first_of(".,")];
  return InputError{fmt::format(
      "{}: {} has a \"{}\", but {} \"{}\"; use one decimal mark and no "
      "thousands separator",
      form.Place(line, place), QuoteText(cell), found,
      form.options.table.decimal_mark != 0 ? "`decimal_mark` is"
                                           : "earlier numbers have a",
      found == '.' ? ',' : '.')};
}

InputError WrongCellCount(const CsvForm& form, const CsvRow& row,
                          bool unended) {
  const int64_t count = form.columns.count;
  const int64_t found =
      row.extent() > count ? row.extent() : std::ssize(row.cells);
  std::string remedy = "correct it, or remove the line if it is no sample";
  if (found > count) {
    remedy +=
        ". Text with a separator in it needs quotes, as does a decimal "
        "comma between commas";
  } else if (unended) {
    remedy += " (the file may be cut off)";
  } else if (found == 1 && !IsCsvNumber(row.cells[0])) {
    if (const auto cause = ExplainGarbledCell(row.cells[0], form.separators))
      remedy = fmt::format("{} {}", QuoteText(row.cells[0]), *cause);
  }
  return InputError{fmt::format(
      "{}, line {}: it has {} cell{}, but the table has {} column{}; {}",
      form.options.path, row.line, found, found == 1 ? "" : "s", count,
      count == 1 ? "" : "s", remedy)};
}

}  // namespace singa
