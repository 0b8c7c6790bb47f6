#include "data/table/fit_encodings.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "data/dataset/statistics.h"
#include "data/table/cell_value.h"
#include "data/table/chosen_cells.h"
#include "data/table/encoded_table.h"

namespace singa {
namespace {

constexpr int64_t kMostCategories = 100'000;
constexpr int64_t kMostExpanded = 64;
constexpr int64_t kEmbeddingWidth = 16;
constexpr double kDay = 86400;

// Medians and quantiles are those of about a million cells of the table.
int64_t RankedRows(const TableSchema& found) {
  return std::max<int64_t>(1'000'000 / std::ssize(found.features), 1000);
}

class ColumnFitter {
 public:
  explicit ColumnFitter(const ColumnEncoding& found)
      : found_(&found),
        index_(found.categories),
        counts_(found.categories.size()) {}

  void Add(double cell, bool is_ranked) {
    if (!counts_.empty()) {
      ++counts_[index_.Find(cell, 0)];
    } else if (std::isnan(cell)) {
      has_gaps_ = true;
    } else {
      moments_.Add(cell);
      if (is_ranked || ranked_.empty()) ranked_.push_back(cell);
    }
  }

  // All but the center and the scale.
  ColumnEncoding Fit(const FitOptions& options, int64_t rows) {
    ColumnEncoding encoding{.type = found_->type,
                            .fill = found_->fill,
                            .day_first = found_->day_first,
                            .missing_marks = found_->missing_marks};
    if (encoding.type == ColumnType::kCategory) {
      FitCategories(rows < 10'000 ? 2 : 5, encoding);
      return encoding;
    }
    if (ranked_.empty()) ranked_.push_back(0);
    if (!options.keeps_fill || encoding.type != ColumnType::kNumber) {
      encoding.fill = Median();
      encoding.flagged = has_gaps_;
    }
    if (encoding.type == ColumnType::kDate) encoding.periods = Periods();
    if (options.number_bins > 0) encoding.knots = Knots(options.number_bins);
    return encoding;
  }

  [[nodiscard]] const Moments& moments() const { return moments_; }

 private:
  // Missing cells have a category of their own, however few they are.
  void FitCategories(int64_t least_count, ColumnEncoding& encoding) const {
    const std::vector<std::string>& texts = found_->categories;
    std::vector<std::pair<int64_t, std::string_view>> common;
    for (size_t i = 0; i < texts.size(); ++i) {
      if (counts_[i] >= (texts[i].empty() ? 1 : least_count))
        common.emplace_back(-counts_[i], texts[i]);
    }
    if (std::ssize(common) > kMostCategories) {
      std::nth_element(common.begin(), common.begin() + kMostCategories,
                       common.end());
      common.resize(kMostCategories);
    }
    for (const auto& [count, text] : common)
      encoding.categories.emplace_back(text);
    std::sort(encoding.categories.begin(), encoding.categories.end());
    for (const std::string& text : found_->spellings) {
      if (std::binary_search(encoding.categories.begin(),
                             encoding.categories.end(), CategoryOf(text)))
        encoding.spellings.push_back(text);
    }
    encoding.fill.reset();
    encoding.embedding = found_->embedding >= 0 ? found_->embedding
                         : std::ssize(common) > kMostExpanded ? kEmbeddingWidth
                                                              : 0;
  }

  double Median() {
    const auto middle = ranked_.begin() + std::ssize(ranked_) / 2;
    std::nth_element(ranked_.begin(), middle, ranked_.end());
    return *middle;
  }

  // The day, the week and the year, if the dates go round them.
  [[nodiscard]] std::vector<double> Periods() const {
    const auto [first, last] =
        std::minmax_element(ranked_.begin(), ranked_.end());
    std::vector<double> periods;
    if (std::any_of(ranked_.begin(), ranked_.end(), [&](double time) {
          return std::fmod(time - ranked_[0], kDay) != 0;
        }))
      periods.push_back(kDay);
    for (const double period : {7 * kDay, 365.2425 * kDay}) {
      if (*last - *first >= period) periods.push_back(period);
    }
    return periods;
  }

  // Quantiles, for which no value counts as more than one bin: a column that is
  // mostly 0 would otherwise have no knots among the rest. A single ramp would
  // only repeat the number.
  std::vector<double> Knots(int64_t bins) {
    std::sort(ranked_.begin(), ranked_.end());
    const int64_t most = std::max<int64_t>(std::ssize(ranked_) / bins, 1);
    std::vector<double> counted;
    for (int64_t i = 0; i < std::ssize(ranked_); ++i) {
      if (i < most || ranked_[i - most] != ranked_[i])
        counted.push_back(ranked_[i]);
    }
    std::vector<double> knots;
    for (int64_t i = 0; i <= bins; ++i)
      knots.push_back(counted[(std::ssize(counted) - 1) * i / bins]);
    knots.erase(std::unique(knots.begin(), knots.end()), knots.end());
    if (knots.size() < 3) knots.clear();
    return knots;
  }

  const ColumnEncoding* found_;
  CategoryIndex index_;
  std::vector<int64_t> counts_;  // By category; empty for other columns.
  Moments moments_;
  std::vector<double> ranked_;
  bool has_gaps_ = false;
};

// The rows of `kept` that the encodings are fitted to: enough to meet each
// category many times, or for mere fills only those that are ranked.
Subset FittedRows(const TableSchema& found, const Subset& kept,
                  const FitOptions& options) {
  int64_t rows = RankedRows(found);
  // In a table as it was read, a flag says that the column has gaps.
  if (options.number_bins > 0 || !found.KeepsWidth())
    rows = std::max<int64_t>(rows, 200'000);
  for (const ColumnEncoding& encoding : found.encodings)
    rows = std::max(rows, 20 * std::ssize(encoding.categories));
  return Subset::Drawn(RandomKey(0), kept.size(), std::min(kept.size(), rows));
}

std::vector<ColumnFitter> MeasureColumns(const DataSet& cells,
                                         const Subset& kept,
                                         const Subset& rows) {
  const TableSchema& found = cells.summary().columns;
  std::vector<ColumnFitter> fitters(found.encodings.begin(),
                                    found.encodings.end());
  const auto ranked = static_cast<uint64_t>(RankedRows(found));
  std::vector<std::byte> scratch;
  for (int64_t i = 0; i < rows.size(); ++i) {
    const Sample row = cells.Get(kept.RecordAt(rows.RecordAt(i)), scratch);
    const bool is_ranked = RandomKey(1).Below(i, rows.size()) < ranked;
    for (size_t j = 0; j < fitters.size(); ++j)
      fitters[j].Add(CellOf(row, j), is_ranked);
  }
  return fitters;
}

}  // namespace

std::vector<ColumnEncoding> FitEncodings(const DataSet& cells,
                                         const Subset& kept,
                                         const FitOptions& options) {
  const Subset rows = FittedRows(cells.summary().columns, kept, options);
  std::vector<ColumnFitter> fitters = MeasureColumns(cells, kept, rows);
  TableSchema schema;
  for (ColumnFitter& fitter : fitters)
    schema.encodings.push_back(fitter.Fit(options, rows.size()));
  const bool keeps_width = schema.KeepsWidth();
  const bool standardizes = options.standardize.value_or(!keeps_width);
  for (size_t i = 0; i < fitters.size(); ++i) {
    ColumnEncoding& encoding = schema.encodings[i];
    const double mean = fitters[i].moments().mean();
    const double deviation = fitters[i].moments().deviation();
    const bool is_number = encoding.type == ColumnType::kNumber;
    if (encoding.type == ColumnType::kDate ||
        (is_number && standardizes && !keeps_width)) {
      encoding.center = mean;
      encoding.scale = deviation;
    } else if (is_number && standardizes && std::abs(mean) >= kLargeNumber &&
               std::abs(mean) > 100 * deviation &&
               cells.summary().shape.size() == 1) {
      encoding.center = mean;
    }
  }
  return std::move(schema.encodings);
}

}  // namespace singa
