#include "data/schema/cell_faults.h"

#include <fmt/format.h>

#include <algorithm>
#include <optional>

#include "base/error.h"
#include "data/dataset/cell.h"

namespace singa {
namespace {

using enum CellKind;

// What follows the number in text such as "1,234.5", "5 kg" or "<0.1".
std::optional<std::string_view> UnitOf(std::string_view text) {
  if (IsCsvNumber(text)) return "";
  const size_t start = text.find_first_not_of("<>~=(+-$ ");
  const size_t end =
      std::min(text.find_first_not_of("0123456789.,' ", start), text.size());
  if (start >= end || text.find_first_of("0123456789", start) >= end)
    return std::nullopt;
  return text.substr(end);
}

class CellChecker {
 public:
  CellChecker(const TableForm& form, CellSurvey& survey)
      : form_(form), table_(form.options.table), survey_(survey) {}

  void Run() && {
    constexpr size_t kMostListed = 200;
    for (; column_ < form_.columns.size() && faults_.size() < kMostListed;
         ++column_)
      CheckColumn();
    const bool may_be_more = column_ < form_.columns.size();
    CheckDecimalMarks();
    if (faults_.empty()) return CheckRows();
    if (faults_.size() == 1) throw InputError(faults_[0]);
    throw InputError(fmt::format("{} columns{} need a decision:\n  {}",
                                 faults_.size(), may_be_more ? " or more" : "",
                                 fmt::join(faults_, "\n  ")));
  }

 private:
  [[nodiscard]] const FormColumn& column() const {
    return form_.columns[column_];
  }
  [[nodiscard]] SeenCell First(CellKind from, CellKind to) const {
    return survey_.tallies[column_].First(from, to);
  }
  // Such as `column { name: "age" FIELD }`.
  [[nodiscard]] std::string Block(std::string_view field) const {
    return fmt::format("column {{ name: {} {} }}",
                       form_.JobName(column().place), field);
  }
  [[nodiscard]] std::string Text(const SeenCell& cell,
                                 std::string_view problem) const {
    return fmt::format("{}: {} {}", form_.Place(cell.line, column().place),
                       cell.text.empty() ? "the cell" : QuoteText(cell.text),
                       problem);
  }

  // Returns whether there is such a cell.
  bool Refuse(const SeenCell& cell, std::string_view problem) {
    if (cell.line != 0) faults_.push_back(Text(cell, problem));
    return cell.line != 0;
  }

  void CheckColumn() {
    const ColumnTally& tally = survey_.tallies[column_];
    const ColumnType type = column().encoding.type;
    const bool is_label = form_.IsLabel(column_);
    if (is_label && !form_.has_targets()) CheckClasses();
    if (tally.first.empty() || Refuse(First(kNotUtf8, kNotUtf8), kNotUtf8Text))
      return;
    if (type == ColumnType::kCategory) {
      if (!is_label && column().type_is_open && !AreCategories())
        RefuseOddCell();
    } else if (type == ColumnType::kBoolean) {
      const SeenCell odd = First(kText, kText);
      const bool is_lenient = form_.options.known != nullptr && !is_label;
      if (odd.line == 0 ||
          (!is_lenient &&
           Refuse(odd, "is neither yes nor no; correct it, or write " +
                           Block("type: kCategory"))))
        return;
      survey_.warnings.push_back(
          Text(odd, fmt::format("is neither yes nor no, so it counts as "
                                "missing, as does any other "
                                "such cell; there are {}.",
                                tally.Count(kText, kText))));
    } else if (type == ColumnType::kDate) {
      CheckDates();
    } else if (First(kDate, kText).line != 0) {
      RefuseOddCell();
    } else if (!column().encoding.fill) {
      const SeenCell gap = First(kMissing, kMissing);
      Refuse(gap,
             fmt::format("is {}; correct it, remove the line, or write "
                         "`missing_value` to put a number in its place",
                         gap.text.empty() ? "empty" : "not a finite number"));
    }
  }

  // Whether a column of text is not rather one of numbers or dates with flaws.
  [[nodiscard]] bool AreCategories() const {
    constexpr size_t kMostLookedAt = 10'000;
    const ColumnTally& tally = survey_.tallies[column_];
    const int64_t filled = survey_.rows - tally.Count(kMissing, kMissing);
    const int64_t words = tally.Count(kBoolean, kText);
    const int64_t distinct = std::ssize(tally.texts);
    // Such as 2, 3, 4 and "more".
    if (NamesCodes(form_.schema.NameOf(column().place)) ||
        (distinct <= 32 && 4 * distinct <= filled &&
         words > std::max<int64_t>(1, filled / 100)))
      return true;
    int64_t values = 0;
    int64_t others = 0;
    std::optional<std::string_view> first_unit;
    for (size_t i = 0; i < std::min(tally.texts.size(), kMostLookedAt); ++i) {
      const std::string& text = tally.texts[i];
      const std::optional<std::string_view> unit = UnitOf(text);
      if (!first_unit && unit != "") first_unit = unit;
      if (!text.empty())
        ++(IsDate(CellValue::Of(text).kind) || unit == "" ||
                   (unit && unit == first_unit)
               ? values
               : others);
    }
    return (values < others && 2 * words > filled) ||
           others > std::max<int64_t>(20, values / 10);
  }

  // Lists the words among the column's numbers or dates, if they are few.
  [[nodiscard]] std::string MissingField(const SeenCell& odd) const {
    constexpr size_t kMostWords = 10;
    std::vector<std::string> words;
    for (const std::string& text : survey_.tallies[column_].texts) {
      if (CellValue::Of(text, table_.decimal_mark).kind < kBoolean ||
          DecimalMarkOf(text) != 0)
        continue;
      words.push_back(QuoteText(text));
      if (words.size() > kMostWords) break;
    }
    return words.size() < 2 || words.size() > kMostWords
               ? "missing: " + QuoteText(odd.text)
               : fmt::format("missing: [{}]", fmt::join(words, ", "));
  }

  void RefuseOddCell() {
    const ColumnType type = column().encoding.type;
    const bool has_dates =
        type == ColumnType::kDate ||
        (type == ColumnType::kCategory && survey_.Numbers(column_) == 0 &&
         First(kDate, kEitherOrder).line != 0);
    const SeenCell odd = First(has_dates ? kBoolean : kDate, kText);
    std::string problem =
        has_dates ? "is not a date such as 2024-01-25; correct it"
                  : "is not a number; write a plain one such as -1.5";
    if (const char mark = DecimalMarkOf(odd.text);
        mark != 0 && !has_dates && table_.decimal_mark == 0) {
      Refuse(odd, fmt::format("is not a plain number; if it has a thousands "
                              "separator, write decimal_mark: \"{}\"",
                              mark));
      return;
    }
    if (IsCsvNumber(odd.text))
      problem = "is not a finite 32-bit number; correct it";
    if (form_.IsLabel(column_) && !form_.has_targets()) {
      problem +=
          ", or write label_type: kClassName if both numbers and words name "
          "classes";
    } else if (column().role_is_open) {
      problem += fmt::format(
          ", or write {}, with type: kCategory or role: kIgnored in place of "
          "`missing` if that fits better",
          Block(MissingField(odd)));
    } else if (column().encoding.fill || form_.IsLabel(column_)) {
      problem += ", or write " + Block(MissingField(odd));
    } else {
      problem += fmt::format(
          ". If the whole column is text, leave it out with ignore_column: {}, "
          "or remove "
          "`shape` to learn from it",
          form_.JobName(column().place));
    }
    if (odd.line == form_.first_line) {
      problem += form_.schema.names.empty()
                     ? ". If the line is a header, write has_header: true; if "
                       "it is a title, delete it"
                     : ". If the line is a second header, delete it";
    }
    Refuse(odd, problem);
  }

  void CheckDates() {
    const std::optional<bool> day_first = column().encoding.day_first;
    const CellKind other = day_first == true ? kMonthFirst : kDayFirst;
    if (First(kBoolean, kText).line != 0) return RefuseOddCell();
    if (Refuse(First(kNumber, kCommaOrThousands),
               "is a number among dates; correct it"))
      return;
    if (day_first) {
      Refuse(First(other, other),
             fmt::format("does not have the {} first, as {}; correct it",
                         *day_first ? "day" : "month",
                         column().order_is_open
                             ? "other dates have"
                             : "the job or the training data has"));
    } else {
      Refuse(First(kEitherOrder, kEitherOrder),
             fmt::format("could have the day or the month first, as could "
                         "every date of the column; write {}, or false",
                         Block("day_first: true")));
    }
  }

  void CheckClasses() {
    const std::vector<std::string>& names = survey_.tallies[column_].texts;
    const std::string choose = fmt::format(
        "name the label's column, as in label_column: {}; if there is none, "
        "write has_label: false",
        form_.JobName(form_.schema.count - 1));
    if (Refuse(survey_.fraction,
               "is not a label, which is a whole number from 0 or a name; for "
               "regression, write label_type: kRealValue" +
                   (form_.guesses_label ? ". Otherwise " + choose : "")))
      return;
    const auto has_text = [this](const FormColumn& own) {
      return own.role_is_open && !NamesCodes(form_.schema.NameOf(own.place)) &&
             own.encoding.type != ColumnType::kNumber;
    };
    if (form_.guesses_label &&
        std::any_of(form_.columns.begin(), form_.columns.end(), has_text)) {
      faults_.push_back(
          fmt::format("{}: several columns could be the label; {}",
                      form_.options.path, choose));
    } else if (!form_.options.label_kind && table_.class_names.empty() &&
               std::count(names.begin(), names.end(), "None") > 0) {
      faults_.push_back(
          fmt::format("{}: the label \"None\" may be a class, or stand for a "
                      "missing one; write label_type: kClassName, or else {}",
                      form_.options.path, Block("missing: \"None\"")));
    }
  }

  // A file has one decimal mark, and some number must show that it is one.
  void CheckDecimalMarks() {
    struct Sighting {
      SeenCell cell;
      size_t column = 0;
      bool is_certain = false;
    };
    std::array<Sighting, 2> marks;  // The point, the comma.
    for (column_ = 0; column_ < form_.columns.size(); ++column_) {
      if (column().encoding.type != ColumnType::kNumber) continue;
      const ColumnTally& tally = survey_.tallies[column_];
      for (const auto& [kind, cell] : tally.first) {
        if (kind < kPoint || kind > kCommaOrThousands) continue;
        const bool is_point = kind == kPoint || kind == kPointOrThousands;
        Sighting& mark = marks[is_point ? 0 : 1];
        if (mark.cell.line == 0 || cell.line < mark.cell.line)
          mark = {cell, column_, mark.is_certain};
        // Semicolons go with decimal commas. Elsewhere a point is in doubt only
        // beside numbers that have none.
        mark.is_certain = mark.is_certain || kind <= kComma ||
                          (form_.separators == ";"
                               ? !is_point
                               : is_point && (form_.separators == "," ||
                                              tally.Count(kind, kind) ==
                                                  survey_.Numbers(column_)));
      }
    }
    const bool comma_is_odd = table_.decimal_mark != 0
                                  ? table_.decimal_mark == '.'
                                  : marks[1].cell.line > marks[0].cell.line;
    const Sighting& odd = marks[comma_is_odd ? 1 : 0];
    const char own = comma_is_odd ? ',' : '.';
    const char other = comma_is_odd ? '.' : ',';
    column_ = odd.column;
    if (table_.decimal_mark != 0) {
      Refuse(
          odd.cell,
          fmt::format(
              "has a \"{}\", but `decimal_mark` is \"{}\"; correct one of them",
              own, other));
    } else if (marks[0].cell.line != 0 && marks[1].cell.line != 0) {
      Refuse(odd.cell,
             fmt::format("has a \"{0}\", but other numbers have a \"{1}\"; if "
                         "\"{0}\" separates thousands, write decimal_mark: "
                         "\"{1}\", and if \"{1}\" does, decimal_mark: \"{0}\"",
                         own, other));
    } else if (!odd.is_certain) {
      Refuse(odd.cell,
             fmt::format("has a \"{0}\" that could mark decimals or thousands, "
                         "as could every other in the file; write "
                         "decimal_mark: \"{0}\" for decimals, or decimal_mark: "
                         "\"{1}\" for thousands",
                         own, other));
    }
  }

  // Input for prediction is read again without its labels if one is missing.
  void CheckRows() {
    if (survey_.unlabelled == 0) return;
    const std::string text = fmt::format(
        "{}: {} row{} left out for a missing label, the first on line {}",
        form_.options.path, survey_.unlabelled,
        survey_.unlabelled == 1 ? " is" : "s are", survey_.first_unlabelled);
    if (survey_.rows == 0 || form_.options.names_samples)
      throw InputError(text + "; fill in the labels, or check `label_column`");
    survey_.warnings.push_back(text + '.');
  }

  const TableForm& form_;
  const TableOptions& table_;
  CellSurvey& survey_;
  size_t column_ = 0;  // The one that is being checked.
  std::vector<std::string> faults_;
};

}  // namespace

void CheckCells(const TableForm& form, CellSurvey& survey) {
  CellChecker(form, survey).Run();
}

}  // namespace singa
