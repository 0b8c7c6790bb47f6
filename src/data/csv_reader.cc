// A sample per line: a label if the job says so, then the values. The text is
// parsed once, into a table of floats.

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <utility>

#include "base/error.h"
#include "data/csv_cell.h"
#include "data/csv_splitter.h"
#include "data/file_kind.h"
#include "data/kvfile.h"
#include "data/readers.h"
#include "data/sample_table.h"

namespace singa {
namespace {

struct CsvDialect {
  std::string separators;
  bool may_have_header = false;
};

bool NamesLabels(std::string heading) {
  std::transform(heading.begin(), heading.end(), heading.begin(),
                 [](unsigned char letter) { return std::tolower(letter); });
  return heading == "label" || heading == "class" || heading == "target";
}

class CsvTableBuilder : private CsvSplitter::Receiver {
 public:
  CsvTableBuilder(const std::string& path, const ReadOptions& options,
                  CsvDialect dialect)
      : path_(path),
        options_(options),
        dialect_(std::move(dialect)),
        label_columns_(options.has_label ? 1 : 0),
        columns_(label_columns_ + CountValues(options.shape)),
        splitter_(path, dialect_.separators, *this),
        values_(options.memory_limit),
        labels_(options.memory_limit) {}

  // Whether the text so far shows that the separators are the right ones.
  [[nodiscard]] bool dialect_fits() const {
    return samples_ > 0 || LabelsComeLast();
  }

  // As CsvSplitter::Add.
  bool Add(std::span<char> text) { return splitter_.Add(text); }

  std::unique_ptr<DataSet> Finish() {
    at_end_ = true;
    splitter_.Finish();
    if (samples_ == 0) {
      throw InputError(
          fmt::format("{} has only {}; a data file needs at least one sample",
                      path_, last_line_ > 0 ? "a header" : "empty lines"));
    }
    values_.Finish();
    const TableLayout layout{
        .type = Element::kFloat,
        .samples = samples_,
        .shape = options_.shape.empty() ? Shape{1} : options_.shape,
        .offset = 0,
        .stride = values_.size() / samples_};
    return MakeSampleTable(layout, std::move(values_), std::move(labels_),
                           path_, "line");
  }

 private:
  // Empty cells at the end of a line are only trailing separators, so one is
  // refused when a full cell follows it or when the line turns out short.
  void OnCell(std::string_view text) override {
    if (text.empty()) return;
    if (IsInHeader(text)) return;
    if (splitter_.column() != ++filled_) throw EmptyCell(filled_);
    const std::string_view number = WithDecimalPoint(text);
    if (filled_ <= label_columns_) {
      const std::optional<int32_t> label = ParseCsvLabel(number);
      if (!label) throw BadCell(filled_, text);
      labels_.Add(*label, splitter_.line());
    } else {
      const std::optional<float> value = ParseCsvValue(number);
      if (!value) throw BadCell(filled_, text);
      if (filled_ <= columns_) row_.push_back(*value);
    }
  }

  // A header is a first line without a number. Its first column must have a
  // name, since one without holds row numbers, which would pass for data.
  bool IsInHeader(std::string_view text) {
    if (!first_heading_.empty()) {
      if (!IsCsvHeading(text)) throw BadCell(1, first_heading_);
      last_heading_ = text;
    } else if (dialect_.may_have_header && last_line_ == 0 &&
               splitter_.column() == 1 && IsCsvHeading(text)) {
      first_heading_ = text;
    }
    return !first_heading_.empty();
  }

  [[nodiscard]] bool LabelsComeLast() const {
    return options_.has_label && !first_heading_.empty() &&
           !NamesLabels(first_heading_) && NamesLabels(last_heading_);
  }

  // Where semicolons divide cells, the comma may be the decimal mark. A file
  // with both marks could mean either as a thousands separator.
  std::string_view WithDecimalPoint(std::string_view text) {
    if (dialect_.separators != ";") return text;
    const size_t at = text.find_first_of(".,");
    if (at == std::string_view::npos) return text;
    rewritten_ = text;
    rewritten_[at] = '.';
    if (decimal_mark_ != 0 && decimal_mark_ != text[at] &&
        ParseCsvValue(rewritten_)) {
      throw splitter_.Error(
          filled_,
          fmt::format("\"{:.40}\" has a \"{}\", but earlier numbers have a "
                      "\"{}\"; use one decimal mark and no thousands separator",
                      text, text[at], decimal_mark_));
    }
    decimal_mark_ = text[at];
    return rewritten_;
  }

  bool OnLineEnd() override {
    if (LabelsComeLast()) throw MisplacedLabels();
    if (!first_heading_.empty()) last_line_ = splitter_.line();
    first_heading_.clear();
    if (filled_ == 0) return true;
    if (filled_ < columns_ && splitter_.column() - 1 == columns_)
      throw EmptyCell(filled_ + 1);
    if (filled_ != columns_) throw WrongCount();
    // Skipping it would shift a column of targets against their inputs.
    if (columns_ == 1 && samples_ > 0 && splitter_.line() > last_line_ + 1) {
      throw InputError(fmt::format(
          "{}, line {}: the line is empty, which in a file of one column may "
          "be a missing value; fill it in or remove it",
          path_, last_line_ + 1));
    }
    values_.Append(std::as_bytes(std::span(row_)));
    row_.clear();
    filled_ = 0;
    last_line_ = splitter_.line();
    ++samples_;
    return !options_.first_only;
  }

  [[nodiscard]] InputError MisplacedLabels() const {
    return InputError{fmt::format(
        "{}, line {}: the header calls the last column \"{}\", but the label "
        "is read from the first, \"{:.40}\"; move the labels to the first "
        "column, or call it \"label\" if they are there. Real-valued targets "
        "go in their own file and input layer, with has_label: false",
        path_, splitter_.line(), last_heading_, first_heading_)};
  }

  [[nodiscard]] InputError EmptyCell(int64_t column) const {
    return splitter_.Error(
        column, samples_ == 0 ? "the cell is empty; write a number in it, or "
                                "delete the line if it is a header"
                              : "the cell is empty; write a number in it, or "
                                "remove the line");
  }

  [[nodiscard]] InputError BadCell(int64_t column,
                                   std::string_view text) const {
    return splitter_.Error(
        column, ExplainCsvCell(text, {.separators = dialect_.separators,
                                      .is_label = column <= label_columns_,
                                      .before_first_sample = samples_ == 0}));
  }

  [[nodiscard]] InputError WrongCount() const {
    std::string_view hint;
    if (samples_ > 0) {
      if (at_end_ && filled_ < columns_) hint = " (the file may be cut off)";
    } else if (options_.has_label && filled_ == columns_ - 1) {
      hint = ", or write has_label: false if the file has no labels";
    } else if (filled_ > columns_ && !options_.shape.empty()) {
      hint = " (a row number or a decimal comma makes an extra cell)";
    }
    return InputError{fmt::format(
        "{}, line {}: it has {}{}{}", path_, splitter_.line(),
        options_.has_label ? "a label and " : "",
        ShapeMismatchText(filled_ - label_columns_, options_.shape), hint)};
  }

  std::string path_;
  const ReadOptions& options_;
  CsvDialect dialect_;
  int64_t label_columns_;
  int64_t columns_;
  CsvSplitter splitter_;
  ByteStore values_;
  LabelColumn labels_;
  int64_t samples_ = 0;
  int64_t last_line_ = 0;  // Of the last sample or the header.
  bool at_end_ = false;
  char decimal_mark_ = 0;  // The one that the file has used, if any.
  std::string rewritten_;
  std::string first_heading_;  // While in the header.
  std::string last_heading_;   // The latest after the first.
  // The current line: how many cells were not empty, and its values.
  int64_t filled_ = 0;
  std::vector<float> row_;
};

// What may divide the cells, likeliest first. No line of several numbers reads
// with two of them, but "1,5" could be one number or two.
std::vector<std::string> PossibleSeparators(const ReadOptions& options) {
  if (!options.separators.empty()) return {options.separators};
  if (!options.has_label && CountValues(options.shape) == 1) return {","};
  return {",", ";", "\t"};
}

std::unique_ptr<DataSet> ReadText(const ReadOptions& options,
                                  CsvTableBuilder& builder) {
  ByteStream stream(options.path);
  const FileKind kind = GuessFileKind(stream.head());
  if (kind != FileKind::kText && kind != FileKind::kUnknown)
    throw WrongFormat(options.path, stream.head(), "a CSV file");

  std::span<char> text = stream.Next();
  if (stream.head().starts_with(kByteOrderMark))
    text = text.subspan(kByteOrderMark.size());
  while (!text.empty() && builder.Add(text)) text = stream.Next();
  return builder.Finish();
}

}  // namespace

// The separator with which the first sample reads holds for the whole file.
std::unique_ptr<DataSet> ReadCsv(const ReadOptions& options) {
  std::string first_error;
  for (const std::string& separators : PossibleSeparators(options)) {
    CsvTableBuilder builder(
        options.path, options,
        {.separators = separators, .may_have_header = true});
    try {
      return ReadText(options, builder);
    } catch (const InputError& error) {
      if (builder.dialect_fits()) throw;
      if (first_error.empty()) first_error = error.what();
    }
  }
  throw InputError(first_error);
}

std::unique_ptr<DataSet> ReadKvfileCsv(const ReadOptions& options) {
  const std::string path = KvfilePath(options.path);
  CsvTableBuilder builder(path, options, {PossibleSeparators(options).front()});
  std::string line;
  ScanKvfile(path, options, [&](const KvEntry& entry) {
    line.assign(reinterpret_cast<const char*>(entry.value.data()),
                entry.value.size());
    if (!line.ends_with('\n')) line += '\n';
    builder.Add(line);
  });
  return builder.Finish();
}

}  // namespace singa
