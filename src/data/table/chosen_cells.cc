#include "data/table/chosen_cells.h"

#include <algorithm>
#include <utility>

namespace singa {
namespace {

class ChosenCells : public DataSet {
 public:
  ChosenCells(DataSummary summary, std::unique_ptr<DataSet> cells,
              std::vector<int64_t> chosen, bool is_wide)
      : DataSet(std::move(summary)),
        cells_(std::move(cells)),
        chosen_(std::move(chosen)),
        type_(is_wide ? Element::kDouble : Element::kFloat) {}

  Sample Get(int64_t index, std::vector<std::byte>& scratch) const override {
    const Sample sample = cells_->Get(index, scratch);
    if (sample.type == type_ &&
        std::ssize(chosen_) == cells_->summary().shape[0])
      return sample;
    // If the sample is in `scratch`, that need not grow, and each cell moves
    // towards its start.
    scratch.resize(
        std::max(scratch.size(),
                 chosen_.size() * static_cast<size_t>(ElementBytes(type_))));
    type_ == Element::kDouble ? Copy<double>(sample, scratch.data())
                              : Copy<float>(sample, scratch.data());
    return {type_, scratch.data(), sample.label};
  }

  void GetTargets(int64_t index, std::span<float> targets) const override {
    cells_->GetTargets(index, targets);
  }

 private:
  template <typename T>
  void Copy(const Sample sample, std::byte* to) const {
    for (const int64_t column : chosen_) {
      const auto cell = static_cast<T>(CellOf(sample, column));
      std::memcpy(to, &cell, sizeof(cell));
      to += sizeof(cell);
    }
  }

  std::unique_ptr<DataSet> cells_;
  std::vector<int64_t> chosen_;
  Element type_;
};

}  // namespace

std::unique_ptr<DataSet> ChooseCells(DataSummary summary,
                                     std::unique_ptr<DataSet> cells,
                                     std::vector<int64_t> chosen,
                                     bool is_wide) {
  return std::make_unique<ChosenCells>(std::move(summary), std::move(cells),
                                       std::move(chosen), is_wide);
}

}  // namespace singa
