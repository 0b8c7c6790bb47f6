#include "data/csv/csv_head.h"

#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include <map>
#include <set>
#include <span>
#include <utility>

#include "base/error.h"
#include "data/dataset/cell.h"
#include "data/table/cell_value.h"

namespace singa {
namespace {

bool IsValue(std::string_view cell) {
  const CellKind kind = CellValue::Of(cell).kind;
  return IsNumber(kind) || IsDate(kind);
}

bool IsWord(std::string_view cell) {
  return !IsCsvMissing(cell) && !IsValue(cell) &&
         std::any_of(cell.begin(), cell.end(), [](unsigned char letter) {
           return letter >= 'A' && letter != '|';
         });
}

int64_t CountValueCells(const CsvRow& row) {
  return std::count_if(row.cells.begin(), row.cells.end(), IsValue);
}

// The start of a file as parsed with certain separators.
class TrialParse {
 public:
  // Keeps the rows that are not empty. A fault is left for when its row is
  // parsed, unless no sample comes before it.
  TrialParse(CsvText text, std::string separators, const ReadOptions& options)
      : options_(&options), separators_(std::move(separators)), ends_{text} {
    constexpr size_t kMostRows = 200;
    constexpr int64_t kEnoughCells = 100'000;
    CsvSplitter splitter(options.path, separators_);
    for (int64_t cells = 0; !text.rest.empty() && rows_.size() < kMostRows &&
                            (cells < kEnoughCells || rows_.size() < 3);) {
      CsvRow row;
      try {
        splitter.Take(text, row);
      } catch (const InputError& error) {
        fault_ = error.what();
        break;
      }
      if (row.filled() == 0) continue;
      cells += std::ssize(row.cells);
      rows_.push_back(std::move(row));
      ends_.push_back(text);
    }
  }

  // The most rows that fall into equally many cells, then the values in the
  // last row. Spaces are common in text, so they must divide mere numbers.
  [[nodiscard]] std::pair<int64_t, int64_t> Score(bool is_last_resort) const {
    std::map<size_t, int64_t> rows_by_cells;
    int64_t most = 0;
    for (const CsvRow& row : rows_) {
      if (row.cells.size() > 1)
        most = std::max(most, ++rows_by_cells[row.cells.size()]);
    }
    const int64_t values = most > 0 ? CountValueCells(rows_.back()) : 0;
    if (separators_ == " " && most > 0 &&
        values < (is_last_resort ? 1 : rows_.back().filled()))
      return {};
    return {most, values};
  }

  CsvHead Finish() && {
    if (options_->table.has_header != false) FindHeader();
    if (first_ == rows_.size()) {
      if (!fault_.empty()) throw InputError(fault_);
      throw InputError(fmt::format(
          "{} has only {}", options_->path,
          rows_.empty() ? "empty lines; a data file needs at least one sample"
                        : "a header; add samples, or write has_header: false"));
    }
    if (!header_ && !options_->table.has_header) RefuseDoubtfulHeader();
    CsvHead head{.separators = std::move(separators_),
                 .header = std::nullopt,
                 .header_line = "",
                 .samples = {rows_.begin() + first_, rows_.end()},
                 .body = ends_[first_]};
    if (!header_) return head;
    head.header = std::move(rows_[*header_]);
    const std::string_view before = ends_[*header_].rest;
    head.header_line = before.substr(0, before.size() - head.body.rest.size());
    return head;
  }

 private:
  // What the rows below say of the cells of one row that are words.
  struct Evidence {
    int64_t words = 0;
    int64_t above_values = 0;  // Cells over a column of numbers or dates.
    int64_t recurring = 0;     // Cells that are a category of their column.
    int64_t alone = 0;  // Cells that are none, in a column of few categories.
  };

  [[nodiscard]] Evidence Weigh(size_t index) const {
    Evidence evidence;
    const auto below = std::span(rows_).subspan(index + 1);
    for (int64_t place = 0; place < rows_[index].extent(); ++place) {
      const std::string& cell = rows_[index].cells[place];
      if (!IsWord(cell)) continue;
      ++evidence.words;
      int64_t values = 0;
      std::vector<std::string_view> words;
      for (const CsvRow& row : below) {
        if (row.cells == rows_[index].cells) continue;
        values += IsValue(row.cell(place)) ? 1 : 0;
        if (IsWord(row.cell(place))) words.push_back(row.cell(place));
      }
      const std::set distinct(words.begin(), words.end());
      if (distinct.contains(cell) || IsKnownCategory(cell)) {
        ++evidence.recurring;
      } else if (values > std::ssize(words)) {
        ++evidence.above_values;
      } else if (!words.empty() && 10 * distinct.size() <= words.size()) {
        ++evidence.alone;
      }
    }
    return evidence;
  }

  // Titles are narrower than the header, and start with a word. A row after the
  // header is a sample whatever it holds, so that none is dropped unseen.
  void FindHeader() {
    int64_t width = 0;
    for (const CsvRow& row : rows_) width = std::max(width, row.filled());
    int64_t widest = 0;
    for (size_t i = 0; i < rows_.size() && 2 * widest <= width + 1; ++i) {
      const CsvRow& row = rows_[i];
      const bool could_be_title =
          row.filled() < width && (row.cell(0).empty() || IsWord(row.cell(0)));
      if (IsHeader(i) || (options_->table.has_header && !could_be_title &&
                          2 * widest <= width)) {
        if (row.filled() <= widest) continue;
        widest = row.filled();
        // A lone cell above several columns is a title, unless those could be
        // the two halves of one number with a decimal comma.
        const bool is_title = widest == 1 && row.extent() < width &&
                              (width > 2 || separators_ != "," ||
                               (options_->has_label && !HasKnownNames(row)));
        if (!is_title) header_ = i;
        // Input for prediction may start with a row of one cell and gaps.
        const bool has_gaps =
            options_->names_samples && std::ssize(row.cells) >= width;
        if (!is_title || (first_ == i && !has_gaps)) first_ = i + 1;
        if (is_title) widest = 0;
        if (!is_title && row.extent() >= width) break;
      } else if (!could_be_title) {
        break;
      }
    }
  }

  // Names may be numbers if another cell shows that the row is no sample.
  [[nodiscard]] bool IsHeader(size_t index) const {
    const CsvRow& row = rows_[index];
    const TableOptions& table = options_->table;
    const auto is_named = [&](const std::string& cell) {
      const auto lists = [&cell](const std::vector<std::string>& names) {
        return std::find(names.begin(), names.end(), cell) != names.end();
      };
      return !IsValue(cell) &&
             (lists(table.label_columns) || lists(table.ignored_columns));
    };
    const Evidence evidence = Weigh(index);
    const auto has = [&row](const auto& holds) {
      return std::any_of(row.cells.begin(), row.cells.end(), holds);
    };
    if (HasKnownNames(row) || has(is_named)) return true;
    if (has(IsValue)) return has(NamesLabels) && evidence.above_values > 0;
    // Words must outnumber marks such as "?".
    if (2 * evidence.words <= row.filled()) return false;
    return evidence.above_values > 0 || evidence.recurring == 0;
  }

  [[nodiscard]] bool HasKnownNames(const CsvRow& row) const {
    if (options_->known == nullptr) return false;
    const TableSchema& known = options_->known->columns;
    const std::vector<std::string> features = known.NamesOf(known.features);
    if (row.cells == known.names || row.cells == features) return true;
    std::set<std::string> cells;
    for (const std::string& cell : row.cells)
      cells.insert(NormalText(cell, true));
    return !features.empty() &&
           std::any_of(row.cells.begin(), row.cells.end(), IsWord) &&
           std::all_of(features.begin(), features.end(),
                       [&](const std::string& name) {
                         return cells.contains(NormalText(name, true));
                       });
  }

  [[nodiscard]] bool IsKnownCategory(const std::string& cell) const {
    const InputMetadata* known = options_->known;
    if (known == nullptr) return false;
    const std::vector<ColumnEncoding>& encodings = known->columns.encodings;
    return std::any_of(encodings.begin(), encodings.end(),
                       [&](const auto& own) {
                         return std::binary_search(own.categories.begin(),
                                                   own.categories.end(), cell);
                       });
  }

  // Whether the numbers of the first row are in order as names are, such as
  // years or wavelengths, and are like pandas' 0, 1, 2, 3, or unlike their
  // columns.
  [[nodiscard]] bool HasNumberedNames() const {
    std::vector<double> numbers;
    bool are_apart = rows_.size() > first_ + 5;
    for (int64_t place = 0; place < rows_[first_].extent(); ++place) {
      const CellValue cell = CellValue::Of(rows_[first_].cell(place));
      if (!IsNumber(cell.kind)) continue;
      numbers.push_back(cell.value);
      double least = kNoValue;
      double most = kNoValue;
      for (size_t i = first_ + 1; are_apart && i < rows_.size(); ++i) {
        const double below = CellValue::Of(rows_[i].cell(place)).value;
        least = std::fmin(least, below);
        most = std::fmax(most, below);
      }
      // A long column that counts up starts just below the rest.
      const double range = most - least;
      are_apart = are_apart &&
                  (cell.value > most + range ||
                   cell.value < least - range / (rows_.size() > 20 ? 10 : 1));
    }
    if (numbers.size() > 1 && numbers[0] > numbers[1] && are_apart)
      std::reverse(numbers.begin(), numbers.end());
    if (std::adjacent_find(numbers.begin(), numbers.end(),
                           std::greater_equal()) != numbers.end())
      return false;
    return (numbers.size() >= 2 && are_apart) ||
           (numbers.size() >= 4 && numbers[0] == 0 &&
            numbers.back() + 1 == static_cast<double>(numbers.size()));
  }

  void RefuseDoubtfulHeader() const {
    const Evidence evidence = Weigh(first_);
    const bool has_values = CountValueCells(rows_[first_]) > 0;
    const bool is_free = options_->shape.empty();
    const bool is_doubtful =
        has_values ? is_free && evidence.recurring == 0 &&
                         (evidence.alone > 0 || HasNumberedNames())
                   : 2 * evidence.recurring < evidence.words &&
                         2 * evidence.words > std::ssize(rows_[first_].cells);
    if (!is_doubtful) return;
    throw InputError(fmt::format(
        "{}, line {}: the row may be a header, as {}; write has_header: true "
        "if it is one, else has_header: false",
        options_->path, rows_[first_].line,
        has_values && evidence.alone == 0
            ? "its numbers are in order, as the names of columns are"
            : "it has words that do not recur below"));
  }

  const ReadOptions* options_;
  std::string separators_;
  std::vector<CsvRow> rows_;
  std::vector<CsvText> ends_;  // The text after no row, after one, and so on.
  std::string fault_;
  std::optional<size_t> header_;
  size_t first_ = 0;  // The row of the first sample.
};

// Takes off a first line such as "sep=;", which gives Excel the separator.
std::string TakeDeclaredSeparator(CsvText& text) {
  const std::string_view line =
      text.rest.substr(0, text.rest.find_first_of("\r\n"));
  const size_t quotes = line.starts_with('"') ? 1 : 0;
  if (line.size() != 5 + 2 * quotes || line.substr(quotes, 4) != "sep=")
    return "";
  CsvRow row;
  CsvSplitter("", ",").Take(text, row);
  return std::string(line.substr(quotes + 4, 1));
}

// The comma is tried late, because it may be a decimal comma between the
// others.
TrialParse BestTrialParse(CsvText text, const ReadOptions& options) {
  const bool commas_are_decimal = options.table.decimal_mark == ',' &&
                                  text.rest.find('"') == std::string_view::npos;
  TrialParse best(text, commas_are_decimal ? ";" : ",", options);
  std::pair<int64_t, int64_t> best_score;
  for (const std::string separator : {";", "\t", "|", ",", " "}) {
    if (separator == "," && commas_are_decimal) continue;
    TrialParse trial(text, separator, options);
    const auto score = trial.Score(/*is_last_resort=*/best_score.first < 2);
    if (score <= best_score) continue;
    best = std::move(trial);
    best_score = score;
  }
  return best;
}

}  // namespace

CsvHead CsvHead::Of(std::string_view text, const ReadOptions& options) {
  if (text.substr(0, 2).find('\0') != std::string_view::npos)
    throw InputError(fmt::format("{} {}", options.path, kNotUtf8Text));
  CsvText start{text};
  std::string separators = TakeDeclaredSeparator(start);
  if (!options.separators.empty()) separators = options.separators;
  return (separators.empty() ? BestTrialParse(start, options)
                             : TrialParse(start, separators, options))
      .Finish();
}

bool CsvHead::CountsUp() const {
  int64_t next = ParseCsvLabel(samples[0].cell(0)).value_or(0);
  return samples.size() > 1 &&
         std::all_of(samples.begin(), samples.end(), [&](const CsvRow& row) {
           return row.cell(0) == std::to_string(next++);
         });
}

bool NamesLabels(const std::string& heading) {
  const std::string name = LowerCase(heading);
  return name == "label" || name == "class" || name == "target";
}

}  // namespace singa
