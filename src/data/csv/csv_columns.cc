#include "data/csv/csv_columns.h"

#include <fmt/format.h>

#include <algorithm>
#include <optional>
#include <unordered_map>
#include <unordered_set>
#include <utility>

#include "base/error.h"
#include "base/text.h"
#include "data/csv/csv_known_columns.h"
#include "data/dataset/cell.h"
#include "data/dataset/class_list.h"

namespace singa {
namespace {

// Where `names` has one of `wanted` only in another case, respells it as in
// `wanted`.
void MatchCase(const std::vector<std::string>& wanted,
               std::vector<std::string>& names) {
  const std::unordered_set<std::string> present(names.begin(), names.end());
  const std::unordered_set<std::string> exact(wanted.begin(), wanted.end());
  std::unordered_map<std::string, std::string> lacking;  // By lower-case name.
  for (const std::string& name : wanted) {
    if (!present.contains(name)) lacking.emplace(LowerCase(name), name);
  }
  for (std::string& name : names) {
    const auto found = lacking.find(LowerCase(name));
    if (found != lacking.end() && !exact.contains(name)) name = found->second;
  }
}

class ColumnChooser {
 public:
  ColumnChooser(const CsvHead& head, const ReadOptions& options)
      : head_(head),
        options_(options),
        table_(options.table),
        first_(head.samples.front()),
        known_(KnownColumns(options)) {}

  TableSchema Run() && {
    Measure();
    if (options_.has_label)
      columns_.labels = Resolve(table_.label_columns, "label_column");
    if (known_ == nullptr || !FollowKnownColumns(*known_, options_, columns_))
      FollowJob();
    CheckFeatures();
    if (options_.skips_labels) columns_.labels.clear();
    return std::move(columns_);
  }

 private:
  // Finds the number of columns, and their names.
  void Measure() {
    const int64_t labels = std::max<int64_t>(std::ssize(table_.label_columns),
                                             options_.has_label ? 1 : 0);
    const int64_t expected = options_.shape.empty()
                                 ? 0
                                 : labels + CountValues(options_.shape) +
                                       std::ssize(table_.ignored_columns);
    int64_t& count = columns_.count;
    count = first_.extent();
    // A header need not fit samples that fit the job, unless columns go by
    // name.
    const bool goes_by_name = known_ != nullptr && !known_->names.empty();
    if (head_.header && (count != expected || head_.header->extent() == count ||
                         (goes_by_name && head_.header->extent() > count)))
      return TakeNames(*head_.header);
    for (const CsvRow& row : head_.samples) {
      if (table_.missing_value) count = std::max(count, row.extent());
    }
    // Empty cells at the end of the first row are otherwise only trailing
    // separators.
    if (count < expected && std::ssize(first_.cells) >= expected &&
        !options_.skips_labels) {
      count = expected;
    }
  }

  void TakeNames(const CsvRow& header) {
    if (header.extent() < first_.extent()) {
      RefuseGarbledCell();
      throw InputError(fmt::format(
          "{}, line {}: the header names {} of the {} cells of line {}; name "
          "every column, or delete the line if it is a title. A row number "
          "makes an extra cell, as does a decimal comma without `decimal_mark`",
          options_.path, header.line, header.extent(), first_.extent(),
          first_.line));
    }
    columns_.count = header.extent();
    for (int64_t place = 0; place < columns_.count; ++place)
      columns_.names.push_back(AsUtf8(header.cell(place)));
    if (known_ != nullptr) MatchCase(known_->names, columns_.names);
    MatchCase(table_.label_columns, columns_.names);
    MatchCase(table_.ignored_columns, columns_.names);
  }

  // The index of the column `written`. A name wins over a number.
  [[nodiscard]] std::optional<int64_t> Find(const std::string& written,
                                            std::string_view field) const {
    const std::vector<std::string>& names = columns_.names;
    if (std::count(names.begin(), names.end(), written) > 1) {
      throw Error(fmt::format(
          "several columns are called {}; rename them, or write the number of "
          "one, from 1, as `{}`",
          QuoteText(written), field));
    }
    const auto named = std::find(names.begin(), names.end(), written);
    if (named != names.end()) return named - names.begin();
    const int64_t number = ParseCsvLabel(written).value_or(0);
    if (number >= 1 && number <= columns_.count) return number - 1;
    return std::nullopt;
  }

  // The indices of the columns `written`. Columns that a file lacks are passed
  // over if it need not have them.
  [[nodiscard]] ColumnIndices Resolve(const std::vector<std::string>& written,
                                      std::string_view field) const {
    ColumnIndices places;
    for (const std::string& column : written) {
      if (const std::optional<int64_t> place = Find(column, field)) {
        places.push_back(*place);
      } else if (!options_.skips_labels && known_ == nullptr) {
        throw NoSuchColumn(column, field);
      }
    }
    return places;
  }

  [[nodiscard]] InputError NoSuchColumn(const std::string& column,
                                        std::string_view field) const {
    const std::vector<std::string>& names = columns_.names;
    return Error(fmt::format(
        "`{}` is {}, but {}; write {}its number, from 1 to {}.{}", field,
        QuoteText(column),
        names.empty() ? "the file has no such column and no header that fits"
                      : "the header has " + NamesText(names),
        names.empty() ? "" : "a column's name, or ", columns_.count,
        Suggest(column, names)));
  }

  void FollowJob() {
    std::vector<bool> taken(columns_.count);
    const auto take = [&](int64_t place) {
      if (taken[place]) {
        throw Error(
            fmt::format("the job names column {} twice as "
                        "`label_column` or `ignore_column`; remove one",
                        place + 1));
      }
      taken[place] = true;
    };
    if (IsOnlyFeatures()) {
      columns_.labels.clear();
    } else {
      CheckLabelsWereFound();
      for (const int64_t place : columns_.labels) take(place);
      for (const int64_t place :
           Resolve(table_.ignored_columns, "ignore_column"))
        take(place);
      SkipUnnamedColumns(taken);
      if (options_.has_label && table_.label_columns.empty()) {
        columns_.labels = DefaultLabel(taken);
        for (const int64_t place : columns_.labels) take(place);
      }
    }
    for (int64_t place = 0; place < columns_.count; ++place) {
      if (!taken[place]) columns_.features.push_back(place);
    }
  }

  void CheckLabelsWereFound() const {
    for (const std::string& column : table_.label_columns) {
      if (!options_.skips_labels && !Find(column, "label_column"))
        throw NoSuchColumn(column, "label_column");
    }
  }

  // Whether the file is input for prediction and has just the model's inputs.
  [[nodiscard]] bool IsOnlyFeatures() const {
    const std::vector<std::string>& names = columns_.names;
    const auto is_label = [this](const std::string& name) {
      const std::vector<std::string>& written = table_.label_columns;
      return written.empty()
                 ? options_.has_label && NamesLabels(name)
                 : std::count(written.begin(), written.end(), name) > 0;
    };
    return options_.skips_labels && !options_.shape.empty() &&
           columns_.count == CountValues(options_.shape) &&
           std::none_of(names.begin(), names.end(), is_label);
  }

  // Skips the unnamed columns that are empty, and the row numbers that pandas
  // and R put first.
  void SkipUnnamedColumns(std::vector<bool>& taken) const {
    for (int64_t place = 0; place < std::ssize(columns_.names); ++place) {
      if (taken[place] || !columns_.names[place].empty()) continue;
      std::vector<std::string_view> cells;
      for (const CsvRow& row : head_.samples) {
        if (!row.cell(place).empty()) cells.push_back(row.cell(place));
      }
      if (place > 0 && !cells.empty()) continue;
      if (!cells.empty() && !CountsUp(cells)) {
        throw Error(
            "the first column has no name, so it may hold row numbers; write "
            "ignore_column: \"1\" if so, else give it a name");
      }
      taken[place] = true;
    }
  }

  // The default label column: the first free column, if there is one, unless
  // the header points to another. In a job that writes its shape, only the last
  // can be that other.
  [[nodiscard]] ColumnIndices DefaultLabel(
      const std::vector<bool>& taken) const {
    const int64_t first =
        std::find(taken.begin(), taken.end(), false) - taken.begin();
    if (first == columns_.count) return {};
    const std::vector<std::string>& names = columns_.names;
    if (names.empty() || NamesLabels(names[first])) return {first};
    for (int64_t place = options_.shape.empty() ? 0 : columns_.count - 1;
         place < columns_.count; ++place) {
      if (taken[place] || !NamesLabels(names[place])) continue;
      // A class may as well be a feature, such as a passenger's class.
      if (LowerCase(names[place]) != "class") return {place};
      throw Error(fmt::format(
          "the header calls {0} column {1}, but the label is read from the "
          "first, {2}; write label_column: {1}, or label_column: {2}",
          place + 1 == columns_.count ? "the last" : "a later",
          QuoteText(names[place]), QuoteText(names[first])));
    }
    return {first};
  }

  void CheckFeatures() const {
    const int64_t found = std::ssize(columns_.features);
    const Shape& shape = options_.shape;
    const int64_t wanted = !shape.empty()      ? CountValues(shape)
                           : known_ != nullptr ? std::ssize(known_->features)
                                               : std::max<int64_t>(found, 1);
    if (found == wanted) return;
    RefuseGarbledCell();
    const bool labelled = !columns_.labels.empty();
    std::string problem = "no values; check `separator` and `ignore_column`";
    if (options_.skips_labels || (shape.empty() && known_ != nullptr)) {
      problem = fmt::format(
          "{} values, but {} takes {}; give it the columns of the training "
          "data",
          found, options_.skips_labels ? "the model" : "the layer", wanted);
    } else if (!shape.empty()) {
      problem = ShapeMismatchText(found, shape);
    }
    std::string_view hint;
    if (labelled && found + 1 == wanted) {
      hint = ", or write has_label: false if the file has no labels";
    } else if (found > wanted) {
      hint =
          " (a row number makes an extra cell, as does a decimal comma without "
          "`decimal_mark`)";
    }
    throw InputError(fmt::format("{}, line {}: it has {}{}{}", options_.path,
                                 first_.line, labelled ? "a label and " : "",
                                 problem, hint));
  }

  // Another separator than the file's explains a wrong number of cells.
  void RefuseGarbledCell() const {
    for (int64_t place = 0; place < first_.extent(); ++place) {
      const std::string_view cell = first_.cell(place);
      if (IsCsvNumber(cell) || IsCsvHeading(cell)) continue;
      if (const auto cause = ExplainGarbledCell(cell, head_.separators)) {
        throw InputError(fmt::format("{}, line {}, column {}: {} {}",
                                     options_.path, first_.line, place + 1,
                                     QuoteText(cell), *cause));
      }
    }
  }

  [[nodiscard]] InputError Error(std::string_view problem) const {
    return InputError{
        fmt::format("{}, line {}: {}", options_.path,
                    head_.header ? head_.header->line : first_.line, problem)};
  }

  const CsvHead& head_;
  const ReadOptions& options_;
  const TableOptions& table_;
  const CsvRow& first_;
  const TableSchema* known_;  // May be null.
  TableSchema columns_;
};

}  // namespace

TableSchema ChooseColumns(const CsvHead& head, const ReadOptions& options) {
  return ColumnChooser(head, options).Run();
}

}  // namespace singa
