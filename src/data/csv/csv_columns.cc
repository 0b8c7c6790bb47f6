#include "data/csv/csv_columns.h"

#include <fmt/format.h>

#include <algorithm>
#include <optional>
#include <unordered_map>
#include <unordered_set>
#include <utility>

#include "base/error.h"
#include "base/text.h"
#include "data/dataset/cell.h"
#include "data/dataset/class_list.h"
#include "data/schema/column_matching.h"
#include "data/table/cell_value.h"

namespace singa {
namespace {

// Where `names` has one of `wanted` only in another case or form, respells it
// as in `wanted`.
void MatchSpelling(const std::vector<std::string>& wanted,
                   std::vector<std::string>& names) {
  const std::unordered_set<std::string> present(names.begin(), names.end());
  const std::unordered_set<std::string> exact(wanted.begin(), wanted.end());
  std::unordered_map<std::string, std::string> lacking;
  for (const std::string& name : wanted) {
    if (!present.contains(name)) lacking.emplace(NormalText(name, true), name);
  }
  for (size_t i = 0; !lacking.empty() && i < names.size(); ++i) {
    const auto found = lacking.find(NormalText(names[i], true));
    if (found != lacking.end() && !exact.contains(names[i]))
      names[i] = found->second;
  }
}

class ColumnChooser {
 public:
  ColumnChooser(const CsvHead& head, const ReadOptions& options)
      : head_(head),
        options_(options),
        table_(options.table),
        first_(head.samples.front()),
        form_{options, head.separators, head.header_line, head.body.line, {}},
        schema_(form_.schema) {
    const TableSchema* known =
        options.known != nullptr ? &options.known->columns : nullptr;
    if (known != nullptr && known->count > 0 &&
        (options.shape.empty() ||
         CountValues(options.shape) == std::ssize(known->features)))
      known_ = known;
  }

  TableForm Run() && {
    const int64_t spare = Measure();
    if (options_.has_label)
      schema_.labels = Resolve(table_.label_columns, "label_column");
    if (known_ == nullptr || !MatchColumns(*known_, options_, spare, schema_))
      FollowJob();
    CheckFeatures();
    if (options_.skips_labels) schema_.labels.clear();
    ListColumns();
    return std::move(form_);
  }

 private:
  // Finds the number of columns, and their names. Returns how many more there
  // may be, whose cells are empty and so pass for trailing separators.
  int64_t Measure() {
    const int64_t labels = std::max<int64_t>(std::ssize(table_.label_columns),
                                             options_.has_label ? 1 : 0);
    const int64_t expected = options_.shape.empty()
                                 ? 0
                                 : labels + CountValues(options_.shape) +
                                       std::ssize(table_.ignored_columns);
    const int64_t cells = std::ssize(first_.cells);
    int64_t& count = schema_.count;
    for (const CsvRow& row : head_.samples)
      count = std::max(count, std::min(row.extent(), cells));
    // A header need not fit samples that fit the job, unless columns go by
    // name.
    if (head_.header && (count != expected || head_.header->extent() == count ||
                         (known_ != nullptr && !known_->names.empty()))) {
      TakeNames(*head_.header);
      return 0;
    }
    if (count < expected && cells >= expected && !options_.skips_labels)
      count = expected;
    return cells - count;
  }

  // R gives its row names no cell in the header. They never repeat, and are in
  // quotes or count up.
  [[nodiscard]] bool HasRowNames(const CsvRow& header) const {
    std::unordered_set<std::string_view> names;
    return header.cells.size() > 1 &&
           std::ssize(header.cells) + 1 == schema_.count &&
           (head_.CountsUp() || head_.body.rest.starts_with('"')) &&
           std::all_of(head_.samples.begin(), head_.samples.end(),
                       [&](const CsvRow& row) {
                         return std::ssize(row.cells) == schema_.count &&
                                names.insert(row.cell(0)).second;
                       });
  }

  void TakeNames(const CsvRow& header) {
    std::vector<std::string>& names = schema_.names;
    if (HasRowNames(header)) {
      names.emplace_back();
    } else if (header.extent() < schema_.count) {
      throw Error(fmt::format(
          "the header names {} of the {} cells of line {}; name every column, "
          "or delete the line if it is a title. A decimal comma makes an extra "
          "cell without `decimal_mark`",
          header.extent(), schema_.count, first_.line));
    }
    for (int64_t place = 0; place < header.extent(); ++place) {
      const std::string& name = names.emplace_back(AsUtf8(header.cell(place)));
      if (IsUtf8(header.cell(place)) || !options_.shape.empty() ||
          (known_ != nullptr &&
           std::count(known_->names.begin(), known_->names.end(), name) > 0))
        continue;
      throw Error(fmt::format("the name {} {}", QuoteText(header.cell(place)),
                              kNotUtf8Text));
    }
    schema_.count = std::ssize(names);
    if (known_ != nullptr) MatchSpelling(known_->names, names);
    MatchSpelling(table_.label_columns, names);
    MatchSpelling(table_.ignored_columns, names);
  }

  // The place of the column `written`. A name wins over a number. Only the
  // first training file must have each column that the job names.
  [[nodiscard]] std::optional<int64_t> Find(const std::string& written,
                                            std::string_view field,
                                            bool is_needed = false) const {
    std::vector<std::string> names = schema_.names;
    MatchSpelling({written}, names);
    if (std::count(names.begin(), names.end(), written) > 1) {
      throw Error(fmt::format(
          "several columns are called {}; rename them, or write the number of "
          "one, from 1, as `{}`",
          QuoteText(written), field));
    }
    const auto named = std::find(names.begin(), names.end(), written);
    if (named != names.end()) return named - names.begin();
    const int64_t number = ParseCsvLabel(written).value_or(0);
    if (number >= 1 && number <= schema_.count) return number - 1;
    if (options_.skips_labels || (known_ != nullptr && !is_needed))
      return std::nullopt;
    throw Error(fmt::format(
        "`{}` is {}, but {}; write {}its number, from 1 to {}.{}", field,
        QuoteText(written),
        names.empty() ? "the file has no such column and no header that fits"
                      : "the header has " + NamesText(names),
        names.empty() ? "" : "a column's name, or ", schema_.count,
        Suggest(written, names)));
  }

  [[nodiscard]] std::vector<int64_t> Resolve(
      const std::vector<std::string>& written, std::string_view field,
      bool is_needed = false) const {
    std::vector<int64_t> places;
    for (const std::string& column : written) {
      if (const auto place = Find(column, field, is_needed))
        places.push_back(*place);
    }
    return places;
  }

  // Every column that has no other role is a feature.
  void FollowJob() {
    std::vector<bool> taken(schema_.count);
    const auto take = [&](const std::vector<int64_t>& places) {
      for (const int64_t place : places) {
        if (taken[place]) {
          throw Error(fmt::format(
              "the job gives column {} two roles; remove one", place + 1));
        }
        taken[place] = true;
      }
    };
    if (!IsOnlyFeatures()) {
      take(Resolve(table_.label_columns, "label_column", /*is_needed=*/true));
      take(Resolve(table_.ignored_columns, "ignore_column"));
      for (const WrittenColumn& column : table_.columns) {
        if (column.is_id != true) continue;
        for (const int64_t place : Resolve({column.name}, "column"))
          schema_.ids.push_back(place);
      }
      take(schema_.ids);
      // pandas and R leave the column of their row names unnamed.
      for (int64_t place = 0; place < std::ssize(schema_.names); ++place) {
        if (taken[place] || !schema_.names[place].empty()) continue;
        const bool is_empty = std::all_of(
            head_.samples.begin(), head_.samples.end(),
            [&](const CsvRow& row) { return row.cell(place).empty(); });
        taken[place] = is_empty || place == 0;
        if (!is_empty && place == 0) schema_.ids.push_back(place);
      }
      if (options_.has_label && table_.label_columns.empty())
        take(schema_.labels = DefaultLabel(taken));
    }
    for (int64_t place = 0; place < schema_.count; ++place) {
      if (!taken[place]) schema_.features.push_back(place);
    }
  }

  // Whether the file is input for prediction and has just the model's inputs.
  [[nodiscard]] bool IsOnlyFeatures() const {
    const std::vector<std::string>& names = schema_.names;
    const auto is_label = [this](const std::string& name) {
      const std::vector<std::string>& written = table_.label_columns;
      return written.empty()
                 ? options_.has_label && NamesLabels(name)
                 : std::count(written.begin(), written.end(), name) > 0;
    };
    return options_.skips_labels && !options_.shape.empty() &&
           schema_.count == CountValues(options_.shape) &&
           std::none_of(names.begin(), names.end(), is_label);
  }

  // The first free column, if there is one, unless the header points to
  // another. In a job that writes its shape, only the last can be that other.
  std::vector<int64_t> DefaultLabel(const std::vector<bool>& taken) {
    const int64_t first =
        std::find(taken.begin(), taken.end(), false) - taken.begin();
    if (first == schema_.count) return {};
    const std::vector<std::string>& names = schema_.names;
    if (!names.empty() && NamesLabels(names[first])) return {first};
    for (int64_t place = options_.shape.empty() ? 0 : schema_.count - 1;
         place < std::ssize(names); ++place) {
      if (taken[place] || !NamesLabels(names[place])) continue;
      // A class may as well be a feature, such as a passenger's class.
      if (LowerCase(names[place]) != "class") return {place};
      throw Error(fmt::format(
          "the header calls a later column {0}, but the label is read from the "
          "first, {1}; write label_column: {0}, or label_column: {1}",
          QuoteText(names[place]), QuoteText(names[first])));
    }
    form_.guesses_label = options_.shape.empty();
    if (!form_.guesses_label || options_.skips_labels ||
        !(NamesIds(schema_.NameOf(first)) ||
          (first == 0 && head_.samples.size() >= 20 && head_.CountsUp() &&
           !form_.has_targets())))
      return {first};
    throw Error(
        "the label is read from the first column, but that seems to identify "
        "the rows; name the label's column with `label_column`");
  }

  void CheckFeatures() const {
    const int64_t found = std::ssize(schema_.features);
    const Shape& shape = options_.shape;
    const int64_t wanted = !shape.empty()      ? CountValues(shape)
                           : known_ != nullptr ? std::ssize(known_->features)
                                               : std::max<int64_t>(found, 1);
    if (found == wanted) return;
    const bool labelled = !schema_.labels.empty();
    std::string problem = "no values; check `ignore_column`";
    if (options_.skips_labels || (shape.empty() && known_ != nullptr)) {
      problem = fmt::format(
          "{} values, but {} takes {}; give it the columns of the training "
          "data",
          found, options_.skips_labels ? "the model" : "the layer", wanted);
    } else if (!shape.empty()) {
      problem = ShapeMismatchText(found, shape);
    }
    throw InputError(fmt::format(
        "{}, line {}: it has {}{}{}", options_.path, first_.line,
        labelled ? "a label and " : "", problem,
        schema_.count == 1 ? ", and check that `separator` divides its cells"
        : labelled && found + 1 == wanted
            ? ", or write has_label: false if the file has no labels"
        : found > wanted ? " (a row number makes an extra cell, as does a "
                           "decimal comma without `decimal_mark`)"
                         : ""));
  }

  // Says how to read each column, as far as that is known before its cells are.
  void ListColumns() {
    const bool is_open =
        known_ == nullptr && options_.shape.empty() && !table_.keeps_width;
    std::vector<FormColumn>& columns = form_.columns;
    for (const int64_t place : schema_.features) {
      ColumnEncoding encoding{.fill = table_.missing_value, .embedding = -1};
      if (is_open) encoding.fill = encoding.fill.value_or(0);
      if (known_ != nullptr && !known_->encodings.empty()) {
        const ColumnEncoding& known = known_->encodings[columns.size()];
        encoding.type = known.type;
        encoding.fill = known.fill;
        encoding.day_first = known.day_first;
        encoding.missing_marks = known.missing_marks;
      }
      columns.push_back(
          {place, encoding, is_open, is_open, !encoding.day_first});
    }
    const std::optional<LabelKind> kind = options_.label_kind;
    for (const int64_t place : schema_.labels) {
      columns.push_back(
          {.place = place, .type_is_open = !kind || form_.has_targets()});
      if (kind == LabelKind::kClassName)
        columns.back().encoding.type = ColumnType::kCategory;
    }
    if (!table_.group_column.empty()) {
      const int64_t place =
          *Find(table_.group_column, "validation_group_column", true);
      columns.push_back({place, {.type = ColumnType::kCategory}});
    } else if (!table_.time_column.empty()) {
      const int64_t place =
          *Find(table_.time_column, "validation_time_column", true);
      columns.push_back({place, {.fill = 0}, false, true});
    }
    for (const WrittenColumn& written : table_.columns) FollowColumn(written);
    form_.class_marks = table_.class_names;
    form_.class_marks.emplace_back("None");
    std::sort(schema_.ids.begin(), schema_.ids.end());
  }

  void FollowColumn(const WrittenColumn& written) {
    const std::optional<int64_t> place = Find(written.name, "column");
    // Input for prediction may have ids that the training data had not.
    const auto has = [&](const std::vector<int64_t>& places) {
      return std::count(places.begin(), places.end(), place) > 0;
    };
    if (place && written.is_id == true && !has(schema_.ids) &&
        !has(schema_.features) && !has(schema_.labels))
      schema_.ids.push_back(*place);
    for (FormColumn& column : form_.columns) {
      if (column.place != place) continue;
      ColumnEncoding& encoding = column.encoding;
      if (written.type && column.type_is_open) encoding.type = *written.type;
      if (written.type) column.type_is_open = false;
      if (written.type || written.is_id) column.role_is_open = false;
      if (written.day_first) encoding.day_first = written.day_first;
      column.order_is_open = !encoding.day_first;
      encoding.embedding = written.embedding.value_or(encoding.embedding);
      for (const std::string& mark : written.missing_marks)
        encoding.missing_marks.push_back(
            MissingMarkOf(mark, table_.decimal_mark));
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
  const TableSchema* known_ = nullptr;
  TableForm form_;
  TableSchema& schema_;
};

}  // namespace

TableForm ChooseColumns(const CsvHead& head, const ReadOptions& options) {
  return ColumnChooser(head, options).Run();
}

}  // namespace singa
