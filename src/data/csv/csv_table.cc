#include "data/csv/csv_table.h"

#include <fmt/format.h>

#include <algorithm>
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

Shape ShapeOf(const CsvForm& form) {
  const ReadOptions& options = form.options;
  if (!options.shape.empty()) return options.shape;
  if (options.known != nullptr &&
      CountValues(options.known->shape) == form.features())
    return options.known->shape;
  return {form.features()};
}

}  // namespace

CsvTable::CsvTable(CsvForm form)
    : form_(std::move(form)),
      threads_(std::min(form_.options.threads, kMostThreads)),
      values_(form_.options.memory_limit),
      labels_(form_.options.memory_limit) {
  const char mark = form_.options.table.decimal_mark;
  position_.line = form_.first_line;
  position_.decimal = {mark, mark != 0};
  labels_.targets = form_.targets();
}

void CsvTable::Add(std::string block) {
  const auto policy = threads_ > 1 && block.size() >= kLeastBytesForThread
                          ? std::launch::async | std::launch::deferred
                          : std::launch::deferred;
  const CsvPosition start{.line = 1, .decimal = position_.decimal};
  Block& added = pending_.emplace_back();
  const size_t size = block.size();
  added.padded = std::move(block.append(PlainRows::kPadding, '\0'));
  added.text = {added.padded.data(), size};
  added.samples = std::async(policy, ParseCsvRows, added.text, std::cref(form_),
                             start, std::exchange(spare_, {}));
  if (pending_.size() > threads_) TakeOldest();
}

void CsvTable::Flush() {
  while (!pending_.empty()) TakeOldest();
}

std::optional<CsvSamples> CsvTable::SpeculativeResult(Block& block) const try {
  CsvSamples samples = block.samples.get();
  const char before = position_.decimal.mark;
  const char own = samples.end.decimal.mark;
  if (position_.gap != 0 || (before != 0 && own != 0 && own != before))
    return std::nullopt;
  return samples;
} catch (const InputError&) {
  return std::nullopt;
}

void CsvTable::TakeOldest() {
  Block& block = pending_.front();
  std::optional<CsvSamples> speculative = SpeculativeResult(block);
  const int64_t lines_before = speculative ? position_.line - 1 : 0;
  CsvSamples samples = speculative
                           ? std::move(*speculative)
                           : ParseCsvRows(block.text, form_, position_, {});
  pending_.pop_front();

  values_.Append(std::as_bytes(std::span(samples.values)));
  spare_ = std::move(samples.values);
  labels_.AddTargets(samples.targets);
  AddLabels(samples, lines_before);
  if (samples.ambiguous_comma && !ambiguous_comma_) {
    samples.ambiguous_comma->line += lines_before;
    ambiguous_comma_ = std::move(samples.ambiguous_comma);
  }
  const CsvPosition& end = samples.end;
  position_.line = lines_before + end.line;
  if (end.gap != 0) position_.gap = lines_before + end.gap;
  if (end.decimal.mark != 0 && !position_.decimal.certain)
    position_.decimal = end.decimal;
}

void CsvTable::AddLabels(CsvSamples& samples, int64_t lines_before) {
  std::vector<int32_t> labels;  // By index into samples.classes.
  for (CsvSamples::Cell& first : samples.classes) {
    const auto [entry, is_new] =
        classes_.try_emplace(first.text, classes_.size());
    labels.push_back(entry->second);
    if (!is_new) continue;
    const int64_t line = lines_before + first.line;
    if (std::ssize(classes_) > kMaxClasses) {
      throw InputError(fmt::format(
          "{}: with {}, there are more than the limit of {} classes; if the "
          "column identifies samples, name another as `label_column`",
          form_.Place(line, first.place), QuoteText(first.text), kMaxClasses));
    }
    labels_.classes.push_back(
        {std::move(first.text),
         fmt::format("{}, line {}", form_.options.path, line)});
  }
  for (size_t i = 0; i < samples.labels.size(); ++i) {
    int32_t& label = samples.labels[i];
    if (!labels.empty()) label = labels[label];
    labels_.tracker.Add(label, lines_before + samples.lines[i]);
  }
  labels_.store.Append(std::as_bytes(std::span(samples.labels)));
}

std::unique_ptr<DataSet> CsvTable::Finish() && {
  Flush();
  if (ambiguous_comma_ && !position_.decimal.certain) {
    throw InputError(fmt::format(
        "{}: the comma in {} could mark decimals or thousands, as could every "
        "other in the file; write decimal_mark: \",\", or save the numbers "
        "with "
        "no thousands separator",
        form_.Place(ambiguous_comma_->line, ambiguous_comma_->place),
        QuoteText(ambiguous_comma_->text)));
  }
  values_.Finish();
  const int64_t stride = form_.features() * int64_t{sizeof(float)};
  const TableLayout layout{.type = Element::kFloat,
                           .samples = values_.size() / stride,
                           .shape = ShapeOf(form_),
                           .offset = 0,
                           .stride = stride,
                           .columns = form_.columns};
  return MakeSampleTable(layout, std::move(values_), std::move(labels_),
                         form_.options.path, "line");
}

}  // namespace singa
