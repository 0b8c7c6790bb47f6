#include "data/csv/csv_form.h"

#include <fmt/format.h>

#include <utility>

#include "data/csv/csv_columns.h"
#include "data/dataset/cell.h"

namespace singa {
namespace {

// The job or the training data decides the kind, or else the first sample.
LabelKind KindOfLabels(const CsvHead& head, const TableSchema& columns,
                       const ReadOptions& options) {
  if (columns.labels.empty()) return LabelKind::kNone;
  if (columns.labels.size() > 1) return LabelKind::kRealValue;
  if (options.label_kind) return *options.label_kind;
  return IsCsvNumber(head.samples.front().cell(columns.labels[0]))
             ? LabelKind::kClassNumber
             : LabelKind::kClassName;
}

}  // namespace

CsvForm CsvForm::Of(const CsvHead& head, const ReadOptions& options) {
  TableSchema columns = ChooseColumns(head, options);
  const LabelKind kind = KindOfLabels(head, columns, options);
  std::vector<int32_t> slots(columns.count, kIgnored);
  int32_t slot = 0;
  for (const int64_t place : columns.features) slots[place] = slot++;
  for (const int64_t place : columns.labels)
    slots[place] = kind == LabelKind::kRealValue ? slot++ : kClass;
  return {.options = options,
          .separators = head.separators,
          .columns = std::move(columns),
          .slots = std::move(slots),
          .label_kind = kind,
          .first_line = head.body.line};
}

std::string CsvForm::Place(int64_t line, int64_t place) const {
  const bool named =
      place < std::ssize(columns.names) && !columns.names[place].empty();
  return fmt::format(
      "{}, line {}, column {}{}", options.path, line, place + 1,
      named ? fmt::format(" ({})", QuoteText(columns.names[place])) : "");
}

}  // namespace singa
