#include "data/table/schema_text.h"

#include <fmt/format.h>

#include <array>
#include <set>

#include "data/dataset/cell.h"

namespace singa {
namespace {

std::string DetailsOf(const ColumnEncoding& encoding) {
  std::vector<std::string> details;
  const std::vector<std::string>& categories = encoding.categories;
  const bool has_gap_category = !categories.empty() && categories[0].empty();
  if (encoding.type == ColumnType::kCategory)
    details.push_back(
        std::to_string(categories.size() - (has_gap_category ? 1 : 0)));
  if (encoding.embedding > 0) details.emplace_back("embedded");
  if (encoding.type == ColumnType::kDate && encoding.day_first)
    details.emplace_back(*encoding.day_first ? "day first" : "month first");
  if (encoding.flagged || has_gap_category) details.emplace_back("with gaps");
  return details.empty() ? "" : fmt::format(" ({})", fmt::join(details, ", "));
}

}  // namespace

std::vector<std::string> SchemaLines(const TableSchema& schema) {
  constexpr size_t kMostShown = 50;
  // First by ColumnType.
  constexpr std::array kHeadings{"numbers", "categories", "booleans",
                                 "dates",   "ids",        "ignored"};
  std::array<std::vector<std::string>, kHeadings.size()> columns;
  const auto name = [&](int64_t place) {
    return schema.names.empty() || schema.names[place].empty()
               ? fmt::format("column {}", place + 1)
               : QuoteText(schema.names[place]);
  };
  for (size_t i = 0; i < schema.features.size(); ++i) {
    const ColumnEncoding plain;
    const ColumnEncoding& own =
        schema.encodings.empty() ? plain : schema.encodings[i];
    columns[static_cast<int>(own.type)].push_back(name(schema.features[i]) +
                                                  DetailsOf(own));
  }
  for (const int64_t place : schema.ids) columns[4].push_back(name(place));
  std::set<int64_t> used(schema.features.begin(), schema.features.end());
  used.insert(schema.labels.begin(), schema.labels.end());
  if (std::ssize(used) == schema.count && schema.KeepsWidth()) return {};
  used.insert(schema.ids.begin(), schema.ids.end());
  for (int64_t place = 0; place < schema.count; ++place) {
    if (!used.contains(place)) columns[5].push_back(name(place));
  }
  std::vector<std::string> lines;
  for (size_t i = 0; i < columns.size(); ++i) {
    const size_t count = columns[i].size();
    if (count == 0) continue;
    columns[i].resize(std::min(count, kMostShown));
    lines.push_back(
        fmt::format("  {}: {}", kHeadings[i], fmt::join(columns[i], ", ")));
    if (count > kMostShown)
      lines.back() += fmt::format(" and {} more", count - kMostShown);
  }
  return lines;
}

}  // namespace singa
