#include "data/table/encoded_table.h"

#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include <map>
#include <numbers>
#include <utility>

#include "data/dataset/cell.h"
#include "data/dataset/subset.h"
#include "data/table/cell_value.h"
#include "data/table/chosen_cells.h"

namespace singa {
namespace {

// Writes the values of a number, a boolean or a date. Returns their end.
float* EncodeNumber(const ColumnEncoding& encoding, double cell, float* to) {
  const bool missing = std::isnan(cell);
  const double x = missing ? encoding.fill.value_or(0) : cell;
  *to++ = static_cast<float>((x - encoding.center) / encoding.scale);
  const std::vector<double>& knots = encoding.knots;
  for (size_t i = 1; i < knots.size(); ++i) {
    const double ramp = (x - knots[i - 1]) / (knots[i] - knots[i - 1]);
    *to++ = static_cast<float>(std::min(std::max(ramp, 0.0), 1.0));
  }
  for (const double period : encoding.periods) {
    const double turns = x / period;
    const auto angle =
        static_cast<float>(2 * std::numbers::pi * (turns - std::round(turns)));
    *to++ = std::sin(angle);
    *to++ = std::cos(angle);
  }
  if (encoding.flagged) *to++ = missing ? 1 : 0;
  return to;
}

class EncodedTable : public DataSet {
 public:
  EncodedTable(DataSummary summary, std::unique_ptr<DataSet> cells,
               const TableSchema& schema)
      : DataSet(std::move(summary)),
        cells_(std::move(cells)),
        encodings_(schema.encodings),
        width_(schema.Width()) {
    for (const ColumnEncoding& encoding : encodings_) {
      indices_.emplace_back(encoding.categories);
      dense_width_ += encoding.DenseWidth();
    }
  }

  Sample Get(int64_t index, std::vector<std::byte>& scratch) const override {
    Sample sample = cells_->Get(index, scratch);
    // The values follow the cells, if those are in the scratch space too.
    const bool shares =
        std::greater_equal()(sample.values, scratch.data()) &&
        std::less()(sample.values, scratch.data() + scratch.size());
    const size_t offset = shares ? sample.values - scratch.data() : 0;
    const size_t start = shares ? (offset / 8 + 1 + encodings_.size()) * 8 : 0;
    scratch.resize(start);
    scratch.resize(start + width_ * sizeof(float));
    if (shares) sample.values = &scratch[offset];
    auto* dense = reinterpret_cast<float*>(&scratch[start]);
    float* codes = dense + dense_width_;
    for (size_t i = 0; i < encodings_.size(); ++i) {
      const ColumnEncoding& encoding = encodings_[i];
      const double cell = CellOf(sample, i);
      if (encoding.type != ColumnType::kCategory) {
        dense = EncodeNumber(encoding, cell, dense);
        continue;
      }
      const int32_t code = indices_[i].Find(cell, encoding.codes() - 1);
      if (encoding.embedding > 0) {
        *codes++ = static_cast<float>(code);
      } else {
        dense[code] = 1;
        dense += encoding.codes();
      }
    }
    return {Element::kFloat, &scratch[start], sample.label};
  }

  void GetTargets(int64_t index, std::span<float> targets) const override {
    cells_->GetTargets(index, targets);
  }

 private:
  std::unique_ptr<DataSet> cells_;
  std::vector<ColumnEncoding> encodings_;
  std::vector<CategoryIndex> indices_;
  int64_t width_;
  int64_t dense_width_ = 0;
};

// Warns of each column in which over a tenth of some rows have a category that
// the model lacks: it may be spelt or encoded in another way.
void WarnOfUnknownCategories(const DataSet& cells, const TableSchema& schema,
                             DataNotes& notes) {
  const DataSummary& summary = cells.summary();
  const Subset rows = Subset::Drawn(RandomKey(0), summary.samples,
                                    std::min<int64_t>(summary.samples, 1000));
  const double gap = CategoryKey("");
  std::vector<std::byte> scratch;
  for (size_t i = 0; i < summary.columns.encodings.size(); ++i) {
    const std::vector<std::string>& found =
        summary.columns.encodings[i].categories;
    if (found.empty()) continue;
    const CategoryIndex known(schema.encodings[i].categories);
    std::map<double, int64_t> unknown;  // Rows by key.
    int64_t count = 0;
    for (int64_t row = 0; row < rows.size(); ++row) {
      const double key = CellOf(cells.Get(rows.RecordAt(row), scratch), i);
      if (known.Find(key, -1) >= 0 || key == gap) continue;
      ++unknown[key];
      ++count;
    }
    if (10 * count <= rows.size()) continue;
    const auto commonest = std::max_element(
        unknown.begin(), unknown.end(),
        [](const auto& a, const auto& b) { return a.second < b.second; });
    notes.warnings.push_back(fmt::format(
        "in {}% of the rows, the column {} has a category that training met "
        "rarely or never, such as {}; the model takes all those for one. If "
        "that is wrong, check their spelling and the file's `encoding`.",
        100 * count / rows.size(), QuoteText(schema.NameOf(schema.features[i])),
        QuoteText(found[CategoryIndex(found).Find(commonest->first, 0)])));
  }
}

}  // namespace

CategoryIndex::CategoryIndex(const std::vector<std::string>& categories) {
  indices_.reserve(categories.size());
  for (size_t i = 0; i < categories.size(); ++i)
    Add(CategoryKey(categories[i]), i);
}

std::unique_ptr<DataSet> Encode(std::unique_ptr<DataSet> cells,
                                const TableSchema& schema, bool is_other_data) {
  const std::vector<ColumnEncoding>& own = cells->summary().columns.encodings;
  if (schema.KeepsValues() &&
      std::none_of(own.begin(), own.end(),
                   [](const ColumnEncoding& found) { return found.flagged; }))
    return cells;
  DataSummary summary = cells->summary();
  if (is_other_data) WarnOfUnknownCategories(*cells, schema, summary.notes);
  summary.columns.encodings.clear();
  if (!schema.KeepsWidth()) summary.shape = {schema.Width()};
  return std::make_unique<EncodedTable>(std::move(summary), std::move(cells),
                                        schema);
}

}  // namespace singa
