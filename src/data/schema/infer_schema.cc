#include "data/schema/infer_schema.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "data/dataset/cell.h"
#include "data/table/chosen_cells.h"

namespace singa {
namespace {

using enum CellKind;

// With fewer rows, that a column never repeats says nothing.
constexpr int64_t kLeastRowsForIds = 20;

// A column that mixes kinds is read as categories. CheckCells says if that is
// in doubt.
ColumnType TypeOf(const CellSurvey& survey, const TableForm& form,
                  size_t column) {
  const ColumnTally& tally = survey.tallies[column];
  const int64_t words = tally.Count(kDate, kNotUtf8);
  const bool has_numbers = survey.Numbers(column) > 0;
  if (form.IsLabel(column) && !form.has_targets())
    return has_numbers ? ColumnType::kNumber : ColumnType::kCategory;
  if (words > 0 && !has_numbers && words == tally.Count(kBoolean, kBoolean))
    return ColumnType::kBoolean;
  if (form.IsLabel(column)) return ColumnType::kNumber;
  const int64_t dates = tally.Count(kDate, kEitherOrder);
  if (column >= form.features())
    return dates > 0 ? ColumnType::kDate : ColumnType::kNumber;
  if (words > 0)
    return dates == words && !has_numbers ? ColumnType::kDate
                                          : ColumnType::kCategory;
  const FormColumn& own = form.columns[column];
  return own.role_is_open && NamesCodes(form.schema.NameOf(own.place))
             ? ColumnType::kCategory
             : ColumnType::kNumber;
}

// Whether a column that has been read as categories holds only numbers, some
// with decimals. It is then no id, whatever its name.
bool HasMeasurements(const ColumnTally& tally) {
  return tally.Count(kDate, kNotUtf8) == 0 &&
         tally.Count(kPoint, kCommaOrThousands) > 0 &&
         std::any_of(tally.texts.begin(), tally.texts.end(),
                     [](const std::string& text) {
                       const double value = CellValue::Of(text).value;
                       return std::abs(value - std::trunc(value)) > 0;
                     });
}

// Which features number the rows, perhaps shuffled and with some left out:
// whole numbers that never repeat and fill most of their range.
std::vector<bool> FindCounters(const DataSet& cells, const TableForm& form) {
  const int64_t rows = cells.summary().samples;
  const auto reach = static_cast<double>(rows < 50 ? rows : 2 * rows);
  std::vector<std::pair<size_t, std::vector<double>>> candidates;
  for (size_t i = 0; i < form.features() && rows >= kLeastRowsForIds; ++i) {
    const FormColumn& column = form.columns[i];
    if (column.role_is_open && column.encoding.type == ColumnType::kNumber &&
        form.features() > 1 && !NamesTimes(form.schema.NameOf(column.place)))
      candidates.emplace_back().first = i;
  }
  std::vector<std::byte> scratch;
  for (int64_t row = 0; row < rows && !candidates.empty(); ++row) {
    const Sample sample = cells.Get(row, scratch);
    for (auto& [column, seen] : candidates)
      seen.push_back(CellOf(sample, column));
    std::erase_if(candidates, [&](const auto& candidate) {
      const double cell = candidate.second.back();
      const double distance = std::abs(cell - candidate.second.front());
      return cell != std::trunc(cell) || distance >= reach ||
             (row > 0 && distance == 0);
    });
  }
  std::vector<bool> counters(form.features());
  for (auto& [column, seen] : candidates) {
    std::sort(seen.begin(), seen.end());
    counters[column] =
        seen.back() - seen.front() < reach &&
        std::adjacent_find(seen.begin(), seen.end()) == seen.end();
  }
  return counters;
}

// A column such as "store_id", whose values recur, has categories. Those of
// people would let the net know a held-out row by its person.
bool HasIds(const CellSurvey& survey, const TableForm& form, size_t column) {
  const int64_t place = form.columns[column].place;
  const std::string name = form.schema.NameOf(place);
  const int64_t distinct = std::ssize(survey.tallies[column].texts);
  if (form.has_key() && form.columns.back().place == place &&
      !form.options.table.group_column.empty())
    return true;
  if (distinct > 0 && NamesIds(name))
    return NamesPeople(name) || 10 * distinct > survey.rows;
  return survey.rows >= kLeastRowsForIds && 10 * distinct > 9 * survey.rows;
}

Shape ShapeOf(const ReadOptions& options, int64_t features) {
  if (!options.shape.empty()) return options.shape;
  if (options.known != nullptr &&
      CountValues(options.known->CellShape()) == features)
    return options.known->CellShape();
  return {features};
}

}  // namespace

bool InferTypes(const CellSurvey& survey, TableForm& form) {
  bool changes = false;
  const auto set = [&changes](auto& field, auto value) {
    changes = std::exchange(field, value) != value || changes;
  };
  for (size_t i = 0; i < form.columns.size(); ++i) {
    const ColumnTally& tally = survey.tallies[i];
    ColumnEncoding& encoding = form.columns[i].encoding;
    if (HasMeasurements(tally)) form.columns[i].role_is_open = false;
    if (form.columns[i].type_is_open)
      set(encoding.type, TypeOf(survey, form, i));
    if (form.columns[i].order_is_open &&
        tally.Count(kDayFirst, kMonthFirst) > 0) {
      const bool day_first = tally.Count(kDayFirst, kDayFirst) > 0;
      changes = changes || day_first != encoding.day_first.value_or(false);
      encoding.day_first = day_first;
    }
    if (tally.is_wide ||
        (i < form.features() && encoding.type == ColumnType::kCategory))
      set(form.is_wide, true);
    // Beside a class "+", the class "-" is no missing label.
    if (form.IsLabel(i) && form.class_marks.back() != "-" &&
        std::count(tally.texts.begin(), tally.texts.end(), "+") > 0) {
      form.class_marks.emplace_back("-");
      changes = true;
    }
  }
  return changes;
}

std::unique_ptr<DataSet> InferRoles(std::unique_ptr<DataSet> cells,
                                    CellSurvey survey, const TableForm& form) {
  DataSummary summary = cells->summary();
  TableSchema& schema = summary.columns = form.schema;
  schema.features.clear();
  const std::vector<bool> counters = FindCounters(*cells, form);
  std::vector<int64_t> chosen;
  bool is_wide = false;
  for (size_t i = 0; i < form.features(); ++i) {
    const FormColumn& column = form.columns[i];
    ColumnTally& tally = survey.tallies[i];
    const int64_t gaps = tally.Count(kMissing, kMissing);
    if (column.role_is_open && gaps == survey.rows &&
        !form.options.table.missing_value)
      continue;
    if (column.role_is_open && (counters[i] || HasIds(survey, form, i))) {
      schema.ids.push_back(column.place);
      continue;
    }
    chosen.push_back(static_cast<int64_t>(i));
    is_wide = is_wide || tally.is_wide;
    schema.features.push_back(column.place);
    ColumnEncoding& encoding = schema.encodings.emplace_back(column.encoding);
    encoding.categories = std::move(tally.texts);
    encoding.spellings.assign(tally.spellings.begin(), tally.spellings.end());
    encoding.flagged = gaps + tally.Count(kText, kText) > 0;
  }
  std::sort(schema.ids.begin(), schema.ids.end());
  if (chosen.empty()) {
    throw InputError(fmt::format(
        "{} has no column to learn from, as each is empty or identifies the "
        "rows; if one is a feature, write column {{ name: {} role: kFeature }}",
        form.options.path, form.JobName(form.columns[0].place)));
  }
  summary.shape = ShapeOf(form.options, std::ssize(chosen));
  summary.split_keys = std::move(survey.split_keys);
  summary.splits_by_date =
      form.has_key() && form.columns.back().encoding.type == ColumnType::kDate;
  summary.notes.ids = std::move(survey.ids);
  for (const int64_t place : form.schema.ids) {
    if (form.options.names_samples)
      summary.notes.id_columns.push_back(schema.NameOf(place));
  }
  summary.notes.warnings = std::move(survey.warnings);
  return ChooseCells(std::move(summary), std::move(cells), std::move(chosen),
                     is_wide);
}

}  // namespace singa
