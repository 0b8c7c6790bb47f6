#include "data/csv/csv_head.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "data/dataset/cell.h"

namespace singa {
namespace {

bool HasCell(const CsvRow& row, const auto& holds) {
  return std::any_of(
      row.cells.begin(), row.cells.end(),
      [&](const std::string& cell) { return !cell.empty() && holds(cell); });
}

bool StartsWithHeading(const CsvRow& row) {
  return IsCsvHeading(
      *std::find_if(row.cells.begin(), row.cells.end(),
                    [](const std::string& cell) { return !cell.empty(); }));
}

std::vector<std::string_view> NumbersOf(const CsvRow& row) {
  std::vector<std::string_view> numbers;
  for (const std::string& cell : row.cells) {
    if (IsCsvNumber(cell)) numbers.push_back(cell);
  }
  return numbers;
}

// Whether `cell` is neither a number nor a name, such as "1;2".
bool IsGarbled(const std::string& cell) {
  return cell.ends_with(',') || (!IsCsvNumber(cell) && !IsCsvHeading(cell));
}

// The start of a file as parsed with certain separators.
class TrialParse {
 public:
  TrialParse(CsvText text, std::string separators, const ReadOptions& options)
      : options_(&options), separators_(std::move(separators)) {
    Split(text);
    if (options.table.has_header != false) FindHeader();
  }

  [[nodiscard]] bool IsPlausible() const {
    if (first_ == rows_.size()) return false;
    const CsvRow& row = rows_[first_];
    return row.extent() > 1 && !NumbersOf(row).empty() &&
           !HasCell(row, IsGarbled) &&
           rows_[std::min(first_ + 1, rows_.size() - 1)].cells.size() > 1;
  }

  [[nodiscard]] int64_t Score() const {
    if (first_ == rows_.size()) return 0;
    const CsvRow& row = rows_[first_];
    return std::ssize(NumbersOf(row)) -
           std::count_if(row.cells.begin(), row.cells.end(), IsGarbled);
  }

  CsvHead Finish() && {
    if (first_ == rows_.size()) throw NoSample();
    CsvHead head{.separators = std::move(separators_),
                 .header = std::nullopt,
                 .samples = {rows_.begin() + first_, rows_.end()},
                 .body = starts_[first_]};
    if (header_) head.header = std::move(rows_[*header_]);
    return head;
  }

 private:
  // Keeps the rows that are not empty. A fault is left for when its row is
  // parsed, unless no sample comes before it.
  void Split(CsvText text) try {
    constexpr size_t kMostRows = 50;
    constexpr int64_t kEnoughCells = 100'000;
    CsvSplitter splitter(options_->path, separators_);
    for (int64_t cells = 0; !text.rest.empty() && rows_.size() < kMostRows &&
                            (cells < kEnoughCells || rows_.size() < 3);) {
      const CsvText start = text;
      CsvRow row;
      splitter.Take(text, row);
      if (row.filled() == 0) continue;
      cells += std::ssize(row.cells);
      rows_.push_back(std::move(row));
      starts_.push_back(start);
    }
  } catch (const InputError& error) {
    fault_ = error.what();
  }

  // Titles are narrower than the header, and start with a word. A row after the
  // header is a sample whatever it holds, so that none is dropped unseen.
  void FindHeader() {
    int64_t widest = 0;
    int64_t sample_width = 0;
    size_t headings = 0;  // The rows at the top that could be a header.
    for (size_t i = 0; i < rows_.size(); ++i) {
      const CsvRow& row = rows_[i];
      const bool is_narrow = row.filled() < rows_.back().filled();
      const bool could_be_title = is_narrow && StartsWithHeading(row);
      if (CouldBeHeader(row) || (options_->table.has_header == true &&
                                 !could_be_title && !IsWide(widest))) {
        if (row.filled() > widest) header_ = i;
        if (headings == i) ++headings;
      } else if (!could_be_title) {
        sample_width = row.filled();
        break;
      }
      widest = std::max(widest, row.filled());
    }
    if (header_ && IsOnlyTitle(rows_[*header_], sample_width)) {
      header_.reset();
      first_ = headings;
    } else if (header_) {
      first_ = *header_ + 1;
    }
  }

  // A lone cell above several columns is a title, unless those could be the two
  // halves of one number with a decimal comma.
  [[nodiscard]] bool IsOnlyTitle(const CsvRow& row,
                                 int64_t sample_width) const {
    const bool could_be_halves =
        sample_width == 2 && separators_ == "," &&
        (HasKnownNames(row) ||
         (!options_->has_label && options_->shape.empty()));
    return row.filled() == 1 && row.extent() < sample_width && !could_be_halves;
  }

  [[nodiscard]] bool IsWide(int64_t filled) const {
    return header_ && 2 * filled > rows_.back().filled();
  }

  // Names may be numbers if another cell shows that the row is no sample.
  [[nodiscard]] bool CouldBeHeader(const CsvRow& row) const {
    const auto is_no_name = [](const std::string& cell) {
      return !IsCsvHeading(cell);
    };
    const auto is_named = [this](const std::string& cell) {
      return IsCsvHeading(cell) && JobNames(cell);
    };
    return !HasCell(row, is_no_name) || HasCell(row, is_named) ||
           (HasCell(row, NamesLabels) && CountsUp(NumbersOf(row))) ||
           HasKnownNames(row);
  }

  [[nodiscard]] bool JobNames(const std::string& name) const {
    const auto lists = [&name](const std::vector<std::string>& names) {
      return std::find(names.begin(), names.end(), name) != names.end();
    };
    return lists(options_->table.label_columns) ||
           lists(options_->table.ignored_columns);
  }

  [[nodiscard]] bool HasKnownNames(const CsvRow& row) const {
    if (options_->known == nullptr) return false;
    const TableSchema& known = options_->known->columns;
    return row.cells == known.names ||
           row.cells == known.NamesOf(known.features);
  }

  [[nodiscard]] InputError NoSample() const {
    if (!fault_.empty()) return InputError{fault_};
    return InputError{fmt::format(
        "{} has only {}; a data file needs at least one sample", options_->path,
        rows_.empty() ? "empty lines" : "a header")};
  }

  const ReadOptions* options_;
  std::string separators_;
  std::vector<CsvRow> rows_;
  std::vector<CsvText> starts_;  // By row.
  std::string fault_;
  std::optional<size_t> header_;
  size_t first_ = 0;  // The row of the first sample.
};

// Takes off a first line such as "sep=;", which gives Excel the separator.
std::string TakeDeclaredSeparator(CsvText& text) {
  for (const std::string_view separator : {",", ";", "\t", "|", " ", ":"}) {
    for (const std::string_view quote : {"", "\""}) {
      for (const std::string_view end : {"\r\n", "\n", "\r"}) {
        const std::string line =
            fmt::format("{0}sep={1}{0}{2}", quote, separator, end);
        if (!text.rest.starts_with(line)) continue;
        text = {text.rest.substr(line.size()), 2};
        return std::string(separator);
      }
    }
  }
  return "";
}

// The comma is tried late, because it may be a decimal comma between the
// others.
TrialParse BestTrialParse(CsvText text, const ReadOptions& options) {
  const bool commas_are_decimal = options.table.decimal_mark == ',' &&
                                  text.rest.find('"') == std::string_view::npos;
  TrialParse best(text, commas_are_decimal ? ";" : ",", options);
  const TrialParse usual = best;
  for (const char* separator : {";", "\t", "|", ",", " "}) {
    const bool is_usual = separator == std::string_view(",");
    TrialParse trial = is_usual ? usual : TrialParse(text, separator, options);
    if (trial.IsPlausible()) return trial;
    if (trial.Score() > best.Score()) best = std::move(trial);
  }
  return best;
}

// pandas writes the header 0, 1, 2... for columns that have no names. With a
// written shape it is a sample, as in SINGA 0.3.
void RefuseNumberedHeader(const CsvHead& head, const ReadOptions& options) {
  const CsvRow& row = head.samples.front();
  const std::vector<std::string_view> numbers = NumbersOf(row);
  if (head.header || options.table.has_header || !options.shape.empty() ||
      numbers.size() < 4 || numbers[0] != "0" || !CountsUp(numbers)) {
    return;
  }
  throw InputError(fmt::format(
      "{}, line {}: the row counts 0, 1, 2 and so on, as a header of column "
      "numbers does; write has_header: true if it is one, else has_header: "
      "false",
      options.path, row.line));
}

}  // namespace

CsvHead CsvHead::Of(std::string_view text, const ReadOptions& options) {
  CsvText start{text};
  std::string separators = TakeDeclaredSeparator(start);
  if (!options.separators.empty()) separators = options.separators;
  CsvHead head = (separators.empty() ? BestTrialParse(start, options)
                                     : TrialParse(start, separators, options))
                     .Finish();
  RefuseNumberedHeader(head, options);
  return head;
}

bool NamesLabels(const std::string& heading) {
  const std::string name = LowerCase(heading);
  return name == "label" || name == "class" || name == "target";
}

bool CountsUp(const std::vector<std::string_view>& cells) {
  if (cells.size() < 2) return false;
  const int64_t first = ParseCsvLabel(cells[0]).value_or(0);
  for (int64_t i = 0; i < std::ssize(cells); ++i) {
    if (cells[i] != std::to_string(first + i)) return false;
  }
  return true;
}

}  // namespace singa
