#include "data/schema/column_matching.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <numeric>
#include <set>

#include "base/error.h"
#include "base/text.h"
#include "data/dataset/cell.h"
#include "data/dataset/class_list.h"
#include "data/schema/table_form.h"

namespace singa {
namespace {

using Names = std::vector<std::string>;
using Places = std::vector<int64_t>;

void MatchByName(const TableSchema& known, const ReadOptions& options,
                 TableSchema& schema) {
  std::multimap<std::string_view, int64_t> places;
  const std::set<std::string_view> known_names(known.names.begin(),
                                               known.names.end());
  const Names ids = known.NamesOf(known.ids);
  Names unknown;
  for (int64_t place = 0; place < schema.count; ++place) {
    const std::string& name = schema.names[place];
    places.emplace(name, place);
    const bool is_new = !known_names.contains(name);
    if (is_new) unknown.push_back(name);
    if (is_new ? NamesIds(name) : std::count(ids.begin(), ids.end(), name) > 0)
      schema.ids.push_back(place);
  }
  const auto find = [&](const Places& wanted, std::string_view other_remedy) {
    Places found;
    for (const std::string& name : known.NamesOf(wanted)) {
      if (places.count(name) > 1) {
        throw InputError(fmt::format(
            "{}: several columns are called {}; keep one, or rename the others",
            options.path, QuoteText(name)));
      }
      if (!places.contains(name)) {
        throw InputError(fmt::format(
            "{} has no column {}, which the training data has; its header has "
            "{}. {} or rename the column{}.{}",
            options.path, QuoteText(name), NamesText(schema.names),
            options.table.encoding.empty()
                ? "Add"
                : "If this file has another `encoding`, write that, as in "
                  "-override 'encoding: \"UTF-8\"'. Otherwise add",
            other_remedy, Suggest(name, unknown)));
      }
      found.push_back(places.find(name)->second);
    }
    return found;
  };
  schema.features =
      find(known.features, ", or delete the header to match columns by place");
  if (options.skips_labels || !options.has_label) return schema.labels.clear();

  const Names labels = known.NamesOf(known.labels);
  const bool has_labels = !labels.empty() && places.contains(labels[0]);
  const Names& written = options.table.label_columns;
  if (!written.empty() && schema.labels.size() == written.size() &&
      (schema.NamesOf(schema.labels) == written || !has_labels) &&
      std::find_first_of(schema.features.begin(), schema.features.end(),
                         schema.labels.begin(),
                         schema.labels.end()) == schema.features.end())
    return;
  // A label may have another name, if it is first and the only new column. In
  // input for prediction that more likely numbers the rows.
  const bool is_renamed =
      labels.size() <= 1 && !has_labels && unknown == Names{schema.names[0]} &&
      !unknown[0].empty() && !NamesIds(unknown[0]) && !options.names_samples;
  schema.labels =
      is_renamed
          ? Places{0}
          : find(known.labels, ", or name the labels here with `label_column`");
}

// `known` with only the columns `kept`.
TableSchema Narrowed(const TableSchema& known, Places kept) {
  std::sort(kept.begin(), kept.end());
  const auto move = [&](const Places& places) {
    Places moved;
    for (const int64_t place : places) {
      const auto found = std::lower_bound(kept.begin(), kept.end(), place);
      if (found != kept.end() && *found == place)
        moved.push_back(found - kept.begin());
    }
    return moved;
  };
  return {std::ssize(kept), {}, move(known.features), move(known.labels),
          move(known.ids),  {}};
}

// Input for prediction may lack the labels, or all but the features.
bool MatchByPlace(const TableSchema& known, const ReadOptions& options,
                  int64_t spare, TableSchema& schema) {
  Places all(known.count);
  std::iota(all.begin(), all.end(), 0);
  std::vector layouts{Narrowed(known, all)};
  if (options.skips_labels) {
    for (const int64_t place : known.labels) std::erase(all, place);
    layouts.push_back(Narrowed(known, all));
    layouts.push_back(Narrowed(known, known.features));
  } else if (!schema.labels.empty() || !options.table.ignored_columns.empty() ||
             options.has_label == known.labels.empty()) {
    return false;
  }
  std::erase_if(layouts, [&](const TableSchema& layout) {
    return layout.count < schema.count || layout.count > schema.count + spare;
  });
  if (layouts.empty()) return false;
  if (layouts.front().features != layouts.back().features) {
    throw InputError(fmt::format(
        "{}: its last column is empty, so it is unclear which columns it has; "
        "remove the separators that end its rows, or give it a header",
        options.path));
  }
  layouts.back().names = std::move(schema.names);
  schema = std::move(layouts.back());
  return true;
}

}  // namespace

bool MatchColumns(const TableSchema& known, const ReadOptions& options,
                  int64_t spare, TableSchema& schema) {
  const Names features = known.NamesOf(known.features);
  if (features.empty() || schema.names.empty())
    return MatchByPlace(known, options, spare, schema);
  // Columns that share a name are told apart by their places.
  if (TableSchema placed = schema;
      std::set(features.begin(), features.end()).size() < features.size() &&
      MatchByPlace(known, options, spare, placed) &&
      placed.NamesOf(placed.features) == features) {
    schema = std::move(placed);
    return true;
  }
  MatchByName(known, options, schema);
  return true;
}

}  // namespace singa
