#include "data/csv/csv_known_columns.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <unordered_map>
#include <unordered_set>

#include "base/error.h"
#include "base/text.h"
#include "data/dataset/cell.h"
#include "data/dataset/class_list.h"

namespace singa {
namespace {

using Names = std::vector<std::string>;

bool AreDistinct(const Names& names) {
  const std::unordered_set<std::string_view> distinct(names.begin(),
                                                      names.end());
  return distinct.size() == names.size();
}

class NameMatcher {
 public:
  NameMatcher(const TableSchema& known, const ReadOptions& options,
              TableSchema& columns)
      : known_(known), options_(options), columns_(columns) {
    for (int64_t place = 0; place < columns.count; ++place)
      places_.emplace(columns.names[place], place);
  }

  [[nodiscard]] bool HasAny(const Names& names) const {
    return std::any_of(names.begin(), names.end(), [this](const auto& name) {
      return places_.contains(name);
    });
  }

  void Match(const Names& features) {
    columns_.features = IndicesOf(features, "");
    if (options_.skips_labels || !options_.has_label) {
      columns_.labels.clear();
    } else if (!JobNamesLabels()) {
      MatchLabels();
    }
  }

 private:
  [[nodiscard]] ColumnIndices IndicesOf(const Names& names,
                                        std::string_view other_remedy) const {
    ColumnIndices places;
    for (const std::string& name : names) {
      if (places_.count(name) != 1) throw Unmatched(name, other_remedy);
      places.push_back(places_.find(name)->second);
    }
    return places;
  }

  // Whether `label_column` points to columns of this file that are not
  // features.
  [[nodiscard]] bool JobNamesLabels() const {
    const ColumnIndices& labels = columns_.labels;
    const ColumnIndices& features = columns_.features;
    const Names written = columns_.NamesOf(labels);
    return !labels.empty() &&
           labels.size() == options_.table.label_columns.size() &&
           (written == options_.table.label_columns ||
            !HasAny(known_.NamesOf(known_.labels))) &&
           std::find_first_of(features.begin(), features.end(), labels.begin(),
                              labels.end()) == features.end();
  }

  // A label may have another name, if it is the only column that is new. A new
  // column without a name, or in input for prediction, more likely numbers the
  // rows.
  void MatchLabels() {
    const Names labels = known_.NamesOf(known_.labels);
    const std::unordered_set<std::string_view> known(known_.names.begin(),
                                                     known_.names.end());
    ColumnIndices unknown;
    for (int64_t place = 0; place < columns_.count; ++place) {
      if (!known.contains(columns_.names[place])) unknown.push_back(place);
    }
    const bool is_renamed = labels.size() <= 1 && !HasAny(labels) &&
                            unknown.size() == 1 && unknown[0] == 0 &&
                            !columns_.names[0].empty() &&
                            !options_.names_samples;
    columns_.labels =
        is_renamed ? unknown
                   : IndicesOf(labels,
                               ", or name the labels here with `label_column`");
  }

  [[nodiscard]] InputError Unmatched(const std::string& name,
                                     std::string_view other_remedy) const {
    if (places_.contains(name)) {
      return InputError{fmt::format(
          "{}: several columns are called {}; keep one, or rename the others",
          options_.path, QuoteText(name))};
    }
    Names unknown;
    const std::unordered_set<std::string_view> known(known_.names.begin(),
                                                     known_.names.end());
    std::copy_if(columns_.names.begin(), columns_.names.end(),
                 std::back_inserter(unknown),
                 [&](const std::string& own) { return !known.contains(own); });
    return InputError{fmt::format(
        "{} has no column {}, which the training data has; its header has {}. "
        "Add or rename the column{}.{}",
        options_.path, QuoteText(name), NamesText(columns_.names), other_remedy,
        Suggest(name, unknown))};
  }

  const TableSchema& known_;
  const ReadOptions& options_;
  TableSchema& columns_;
  std::unordered_multimap<std::string_view, int64_t> places_;
};

// Where the features of `known` are once the columns `gone` are left out.
ColumnIndices FeaturesWithout(const TableSchema& known, ColumnIndices gone) {
  std::sort(gone.begin(), gone.end());
  ColumnIndices features = known.features;
  for (int64_t& place : features)
    place -= std::lower_bound(gone.begin(), gone.end(), place) - gone.begin();
  return features;
}

// Matches columns by position. Input for prediction may lack the labels, or all
// but the features.
bool MatchByPosition(const TableSchema& known, const ReadOptions& options,
                     TableSchema& columns) {
  if (!options.skips_labels) {
    const TableOptions& table = options.table;
    if (columns.count != known.count || !columns.labels.empty() ||
        !table.ignored_columns.empty() ||
        options.has_label == known.labels.empty()) {
      return false;
    }
    columns.features = known.features;
    columns.labels = known.labels;
    return true;
  }
  const int64_t features = std::ssize(known.features);
  if (columns.count == features) {
    ColumnIndices order(features);
    std::iota(order.begin(), order.end(), 0);
    columns.features = order;
  } else if (columns.count == known.count) {
    columns.features = known.features;
  } else if (columns.count == known.count - std::ssize(known.labels)) {
    columns.features = FeaturesWithout(known, known.labels);
  }
  return !columns.features.empty();
}

}  // namespace

const TableSchema* KnownColumns(const ReadOptions& options) {
  if (options.known == nullptr) return nullptr;
  const TableSchema& known = options.known->columns;
  const bool fits = options.shape.empty() ||
                    CountValues(options.shape) == std::ssize(known.features);
  return known.count > 0 && fits ? &known : nullptr;
}

bool FollowKnownColumns(const TableSchema& known, const ReadOptions& options,
                        TableSchema& columns) {
  const Names features = known.NamesOf(known.features);
  if (!features.empty() && !columns.names.empty() && AreDistinct(features)) {
    NameMatcher matcher(known, options, columns);
    // A job may pair files whose headers are wholly unlike.
    if (options.names_samples || options.skips_labels ||
        matcher.HasAny(features)) {
      matcher.Match(features);
      return true;
    }
  }
  return MatchByPosition(known, options, columns);
}

}  // namespace singa
