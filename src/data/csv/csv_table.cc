#include "data/csv/csv_table.h"

#include <fmt/format.h>

#include <algorithm>
#include <iterator>
#include <utility>

#include "base/error.h"
#include "data/csv/csv_plain_rows.h"
#include "data/dataset/cell.h"

namespace singa {
namespace {

// More threads would wait for the one that reads and stores.
constexpr int kMostThreads = 8;
// A thread would take longer to start than to parse a smaller block.
constexpr size_t kLeastBytesForThread = size_t{64} << 10;

}  // namespace

CsvTable::CsvTable(TableForm form)
    : form_(std::move(form)),
      threads_(std::min(form_.options.threads, kMostThreads)),
      line_(form_.first_line),
      indices_(form_.columns.size()),
      values_(form_.options.memory_limit),
      labels_(form_.options.memory_limit) {
  survey_.tallies.resize(form_.columns.size());
  if (form_.has_targets()) labels_.targets = std::ssize(form_.schema.labels);
}

void CsvTable::Add(std::string block) {
  const auto policy = threads_ > 1 && block.size() >= kLeastBytesForThread
                          ? std::launch::async | std::launch::deferred
                          : std::launch::deferred;
  Block& added = pending_.emplace_back();
  const size_t size = block.size();
  added.padded = std::move(block.append(PlainRows::kPadding, '\0'));
  added.text = {added.padded.data(), size};
  added.samples = std::async(policy, ParseCsvRows, added.text, std::cref(form_),
                             /*line=*/1, std::exchange(spare_, {}));
  if (pending_.size() > threads_) TakeOldest();
}

CellSurvey& CsvTable::Flush() {
  while (!pending_.empty()) TakeOldest();
  return survey_;
}

// After an error no block is pending.
void CsvTable::TakeOldest() {
  std::deque<Block> blocks = std::exchange(pending_, {});
  CsvSamples samples;
  try {
    samples = blocks.front().samples.get();
  } catch (const InputError&) {
    // This throws the error again, with the number of its line in the file.
    ParseCsvRows(blocks.front().text, form_, line_, {});
  }
  const int64_t before = line_ - 1;
  line_ = before + samples.end_line;
  if (gap_ == 0 && samples.gap != 0) gap_ = before + samples.gap;
  if (gap_ != 0 && !samples.lines.empty() &&
      before + samples.lines.back() > gap_) {
    throw InputError(fmt::format(
        "{}, line {}: the line is empty, which may stand for missing values; "
        "fill it in or remove it",
        form_.options.path, gap_));
  }
  survey_.rows += std::ssize(samples.lines);
  if (survey_.unlabelled == 0 && !samples.unlabelled.empty())
    survey_.first_unlabelled = before + samples.unlabelled[0];
  survey_.unlabelled += std::ssize(samples.unlabelled);
  for (size_t i = 0; i < samples.tallies.size(); ++i) {
    ColumnTally& tally = survey_.tallies[i];
    tally.is_wide = tally.is_wide || samples.tallies[i].is_wide;
    for (const std::string& text : samples.tallies[i].spellings)
      tally.AddSpelling(text);
    for (const auto& [kind, cell] : samples.tallies[i].first) {
      // A row without a label is not among the rows.
      if (kind == CellKind::kMissing && form_.IsLabel(i)) continue;
      tally.counts[static_cast<int>(kind)] +=
          samples.tallies[i].Count(kind, kind);
      tally.first.try_emplace(kind, SeenCell{cell.text, before + cell.line});
    }
  }
  AddTexts(samples, before);
  AddLabels(samples, before);
  values_.Append(form_.is_wide ? std::as_bytes(std::span(samples.doubles))
                               : std::as_bytes(std::span(samples.floats)));
  std::move(samples.ids.begin(), samples.ids.end(),
            std::back_inserter(survey_.ids));
  spare_ = std::move(samples);
  blocks.pop_front();
  pending_ = std::move(blocks);
}

void CsvTable::AddTexts(CsvSamples& samples, int64_t lines_before) {
  constexpr size_t kMaxClassNameBytes = 1000;
  for (auto& [column, key, cell] : samples.texts) {
    std::vector<std::string>& texts = survey_.tallies[column].texts;
    if (!indices_[column].Add(key, texts.size())) continue;
    const int64_t line = lines_before + cell.line;
    const auto refuse = [&, column = column,
                         &text = cell.text](std::string_view why) {
      throw InputError(fmt::format(
          "{}: {} {}", form_.Place(line, form_.columns[column].place),
          QuoteText(text), why));
    };
    if (form_.IsLabel(column) &&
        form_.columns[column].encoding.type == ColumnType::kCategory) {
      if (texts.size() == kMaxClasses ||
          cell.text.size() > kMaxClassNameBytes ||
          cell.text.find_first_of("\r\n") != std::string::npos) {
        refuse(fmt::format(
            "is beyond the limit of {} classes, each named in one line of {} "
            "bytes; check `label_column`",
            kMaxClasses, kMaxClassNameBytes));
      }
      labels_.classes.push_back(
          {cell.text, fmt::format("{}, line {}", form_.options.path, line)});
    } else if (texts.size() == kMaxTexts) {
      refuse(
          fmt::format("is beyond the limit of {} different texts in a "
                      "column; give it the role kId or kIgnored",
                      kMaxTexts));
    }
    texts.push_back(std::move(cell.text));
  }
}

void CsvTable::AddLabels(const CsvSamples& samples, int64_t lines_before) {
  const double* cell = samples.others.data();
  for (const int64_t line : samples.lines) {
    for (size_t i = form_.features(); i < form_.columns.size(); ++i, ++cell) {
      if (!form_.IsLabel(i)) {
        survey_.split_keys.push_back(*cell);
      } else if (form_.has_targets()) {
        labels_.store.AppendValue(static_cast<float>(*cell));
      } else if (form_.columns[i].encoding.type == ColumnType::kCategory) {
        labels_.Add(indices_[i].Find(*cell, 0), lines_before + line);
      } else if (const std::optional<int32_t> label = AsLabel(*cell)) {
        labels_.Add(*label, lines_before + line);
      } else if (survey_.fraction.line == 0 && !std::isnan(*cell)) {
        survey_.fraction = {NumberText(*cell), lines_before + line};
      }
    }
  }
}

std::unique_ptr<DataSet> CsvTable::Finish() && {
  values_.Finish();
  const Element type = form_.is_wide ? Element::kDouble : Element::kFloat;
  const auto features = static_cast<int64_t>(form_.features());
  const TableLayout layout{.type = type,
                           .samples = survey_.rows,
                           .shape = {features},
                           .offset = 0,
                           .stride = features * ElementBytes(type)};
  return MakeSampleTable(layout, std::move(values_), std::move(labels_),
                         form_.options.path, "line");
}

}  // namespace singa
