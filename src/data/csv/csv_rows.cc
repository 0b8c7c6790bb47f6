#include "data/csv/csv_rows.h"

#include <fmt/format.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "data/csv/csv_plain_rows.h"
#include "data/dataset/cell.h"

namespace singa {
namespace {

bool Lists(const std::vector<std::string>& marks, std::string_view text) {
  return std::find(marks.begin(), marks.end(), text) != marks.end();
}

std::vector<int32_t> SlotsOf(const TableForm& form) {
  std::vector<int32_t> slots(form.schema.count, PlainRows::kSkipped);
  for (int32_t i = 0; i < std::ssize(form.columns); ++i) {
    int32_t& slot = slots[form.columns[i].place];
    slot = form.columns[i].encoding.type == ColumnType::kNumber &&
                   form.columns[i].encoding.missing_marks.empty() &&
                   slot == PlainRows::kSkipped
               ? i
               : PlainRows::kText;
  }
  for (const int64_t place : form.schema.ids) {
    if (form.options.names_samples) slots[place] = PlainRows::kText;
  }
  return slots;
}

class RowParser {
 public:
  RowParser(const TableForm& form, CsvSamples spare)
      : form_(form),
        plain_(form.separators, SlotsOf(form)),
        splitter_(form.options.path, form.separators),
        cells_(form.columns.size()),
        rounding_(form.features()),
        text_at_(form.schema.count),
        mark_(form.options.table.decimal_mark) {
    (samples_.floats = std::move(spare.floats)).clear();
    (samples_.doubles = std::move(spare.doubles)).clear();
    samples_.tallies.resize(form.columns.size());
    column_at_.resize(form.schema.count, -1);
    for (size_t i = 0; i < form.features(); ++i)
      column_at_[form.columns[i].place] = static_cast<int32_t>(i);
  }

  CsvSamples Run(CsvText text) && {
    while (!text.rest.empty() &&
           (samples_.lines.empty() || !form_.options.first_only)) {
      line_ = text.line;
      if (!form_.header_line.empty() &&
          text.rest.starts_with(form_.header_line))
        throw Error("the line repeats the header; delete it");
      if (plain_.Take(text, mark_, cells_, texts_) || TakeAnyRow(text))
        AddRow();
    }
    samples_.end_line = text.line;
    for (size_t i = 0; i < rounding_.size(); ++i)
      samples_.tallies[i].is_wide = rounding_[i] > 0;
    return std::move(samples_);
  }

 private:
  static constexpr size_t kMeanings = 4096;
  struct Meaning {
    uint64_t hash = 0;  // Of the column and the text.
    CellValue cell{CellKind::kMissing};
  };
  struct TextAt {
    std::string_view text;
    int64_t line = 0;
  };

  // Returns false for a row that is no sample. Empty cells at the end of a row
  // are only trailing separators.
  bool TakeAnyRow(CsvText& text) {
    splitter_.Take(text, row_);
    const int64_t count = form_.schema.count;
    const int64_t cells = std::ssize(row_.cells);
    if (row_.filled() == 0) {
      // To skip such a row would shift the later ones against their targets or
      // predictions.
      const bool is_predicted = form_.options.names_samples && cells >= count;
      const ColumnEncoding& first = form_.columns[0].encoding;
      if (!is_predicted ||
          (!first.fill && first.type != ColumnType::kCategory)) {
        if ((count == 1 || is_predicted) && samples_.gap == 0)
          samples_.gap = line_;
        return false;
      }
    }
    if (row_.extent() > count || cells < count) {
      const int64_t found = cells < count ? cells : row_.extent();
      throw Error(fmt::format(
          "it has {} cell{}, but the table has {} column{}; correct it, or "
          "remove the line if it is no sample{}",
          found, found == 1 ? "" : "s", count, count == 1 ? "" : "s",
          found > count ? ". Text with a separator in it needs quotes, as does "
                          "a decimal comma between commas"
          : text.line == line_ ? " (the file may be cut off)"
                               : ""));
    }
    texts_.clear();
    for (int64_t place = 0; place < count; ++place)
      texts_.push_back({place, row_.cells[place]});
    return true;
  }

  void AddRow() {
    for (const auto& [place, text] : texts_) text_at_[place] = {text, line_};
    for (size_t i = form_.features(); i < cells_.size(); ++i) {
      const TextAt& own = text_at_[form_.columns[i].place];
      if (own.line == line_ && Read(i, own.text) == CellKind::kMissing &&
          form_.IsLabel(i))
        return samples_.unlabelled.push_back(line_);
    }
    for (const auto& [place, text] : texts_) {
      if (column_at_[place] >= 0) Read(column_at_[place], text);
    }
    for (const int64_t place : form_.schema.ids) {
      if (form_.options.names_samples)
        samples_.ids.emplace_back(text_at_[place].text);
    }
    for (size_t i = 0; i < rounding_.size(); ++i) {
      const double rounding =
          std::abs(cells_[i] - static_cast<float>(cells_[i]));
      rounding_[i] = rounding > rounding_[i] ? rounding : rounding_[i];
    }
    const auto others = cells_.begin() + std::ssize(rounding_);
    if (form_.is_wide) {
      samples_.doubles.insert(samples_.doubles.end(), cells_.begin(), others);
    } else {
      samples_.floats.insert(samples_.floats.end(), cells_.begin(), others);
    }
    samples_.others.insert(samples_.others.end(), others, cells_.end());
    samples_.lines.push_back(line_);
  }

  // Most texts recur, so what they mean is cached.
  CellKind Read(size_t column, std::string_view text) {
    // As a seed, the column would make short texts collide.
    const uint64_t hash =
        XXH3_64bits(text.data(), text.size()) + column * 0x9e3779b97f4a7c15;
    Meaning& meaning = meanings_[hash % kMeanings];
    if (meaning.hash != hash) meaning = {hash, Interpret(column, text)};
    const CellKind kind = meaning.cell.kind;
    ColumnTally& tally = samples_.tallies[column];
    if (tally.counts[static_cast<int>(kind)]++ == 0)
      tally.first[kind] = {std::string(text), line_};
    cells_[column] = meaning.cell.value;
    return kind;
  }

  // The value is NaN if the text does not fit the column's type.
  CellValue Interpret(size_t column, std::string_view text) {
    const ColumnEncoding& encoding = form_.columns[column].encoding;
    CellValue cell = CellValue::Of(text, form_.options.table.decimal_mark,
                                   encoding.day_first.value_or(false));
    const bool is_label = form_.IsLabel(column);
    if (cell.kind == CellKind::kMissing && is_label && !form_.has_targets() &&
        Lists(form_.class_marks, text))
      cell.kind = CellKind::kText;
    if (!encoding.missing_marks.empty() &&
        Lists(encoding.missing_marks,
              MissingMarkOf(text, form_.options.table.decimal_mark)))
      cell = {CellKind::kMissing};
    const bool is_missing = cell.kind == CellKind::kMissing;
    if (encoding.type == ColumnType::kCategory) {
      if (is_missing && column >= form_.features()) return cell;
      // Classes keep their spelling, which is evened out among all files.
      std::string name = is_missing ? ""
                         : is_label ? std::string(WithoutZeroDecimals(text))
                                    : CategoryOf(text);
      if (!is_missing && !is_label && name != text)
        samples_.tallies[column].AddSpelling(text);
      cell.value = CategoryKey(name);
      if (is_label || column < form_.features())
        samples_.texts.push_back(
            {column, cell.value, {std::move(name), line_}});
    } else if (encoding.type == ColumnType::kBoolean && !is_missing) {
      cell.value = BooleanOf(NormalText(text));
      // Inference needs the kind that the text has by itself.
      if (!form_.columns[column].type_is_open)
        cell.kind =
            std::isnan(cell.value) ? CellKind::kText : CellKind::kBoolean;
    } else if (cell.kind >= CellKind::kBoolean) {
      samples_.texts.push_back(
          {column, CategoryKey(text), {std::string(text), line_}});
    } else if (cell.kind == CellKind::kPoint || cell.kind == CellKind::kComma ||
               (cell.kind == CellKind::kPointOrThousands &&
                form_.separators == ",")) {
      if (mark_ == 0) mark_ = cell.kind == CellKind::kComma ? ',' : '.';
    }
    return cell;
  }

  [[nodiscard]] InputError Error(std::string_view problem) const {
    return InputError{
        fmt::format("{}, line {}: {}", form_.options.path, line_, problem)};
  }

  const TableForm& form_;
  PlainRows plain_;
  CsvSplitter splitter_;
  CsvRow row_;
  // The current row: its cells by column of the form, and those still to read.
  std::vector<double> cells_;
  std::vector<PlainRows::Text> texts_;
  int64_t line_ = 0;
  std::vector<double> rounding_;    // The most that a float loses, by feature.
  std::vector<TextAt> text_at_;     // By place.
  std::vector<int32_t> column_at_;  // The feature at each place, or -1.
  std::vector<Meaning> meanings_ = std::vector<Meaning>(kMeanings);
  char mark_;  // The decimal mark, once a number has shown it.
  CsvSamples samples_;
};

}  // namespace

CsvSamples ParseCsvRows(std::string_view text, const TableForm& form,
                        int64_t line, CsvSamples spare) {
  return RowParser(form, std::move(spare)).Run({text, line});
}

}  // namespace singa
