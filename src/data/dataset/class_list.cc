#include "data/dataset/class_list.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <unordered_map>
#include <utility>

#include "base/error.h"
#include "base/text.h"
#include "data/dataset/cell.h"

namespace singa {
namespace {

class Renumbered : public DataSet {
 public:
  Renumbered(DataSummary summary, std::unique_ptr<DataSet> data,
             std::vector<int32_t> labels)
      : DataSet(std::move(summary)),
        data_(std::move(data)),
        labels_(std::move(labels)) {}

  Sample Get(int64_t index, std::vector<std::byte>& scratch) const override {
    Sample sample = data_->Get(index, scratch);
    sample.label = labels_[sample.label];
    return sample;
  }

 private:
  std::unique_ptr<DataSet> data_;
  std::vector<int32_t> labels_;  // By the label in `data_`.
};

InputError UnknownClass(const NamedClass& unknown,
                        const std::vector<std::string>& classes,
                        std::string_view owner) {
  return InputError{fmt::format(
      "{}: the class {} is unknown, as {} has {}; correct it or remove the "
      "sample.{}",
      unknown.place, QuoteText(unknown.name), owner,
      classes.empty() ? "class numbers and no names" : NamesText(classes),
      Suggest(unknown.name, classes))};
}

}  // namespace

std::vector<std::string> ClassesOf(
    const std::vector<std::unique_ptr<DataSet>>& parts) {
  std::set<std::string> names;
  for (const auto& part : parts) {
    for (const NamedClass& found : part->summary().classes) {
      if (AsUtf8(found.name) != found.name) {
        throw InputError(
            fmt::format("{}: the class name {} is not UTF-8 text; write it in "
                        "UTF-8, which a spreadsheet calls \"CSV UTF-8\"",
                        found.place, QuoteText(found.name)));
      }
      names.insert(found.name);
    }
  }
  return {names.begin(), names.end()};
}

std::unique_ptr<DataSet> Renumber(std::unique_ptr<DataSet> data,
                                  const std::vector<std::string>& classes,
                                  std::string_view owner) {
  std::unordered_map<std::string_view, int32_t> places;
  for (const std::string& name : classes) places.emplace(name, places.size());

  DataSummary summary = data->summary();
  summary.labels.reset();
  std::vector<int32_t> labels;
  for (const NamedClass& found : std::exchange(summary.classes, {})) {
    const auto place = places.find(found.name);
    if (place == places.end()) throw UnknownClass(found, classes, owner);
    labels.push_back(place->second);
    const LabelRange::End end{place->second, found.place};
    summary.labels =
        Merge(summary.labels.value_or(LabelRange{end, end}), {end, end});
  }
  return std::make_unique<Renumbered>(std::move(summary), std::move(data),
                                      std::move(labels));
}

std::string NamesText(const std::vector<std::string>& names) {
  constexpr size_t kMostShown = 12;
  std::string text;
  for (size_t i = 0; i < std::min(names.size(), kMostShown); ++i)
    text += (i > 0 ? ", " : "") + QuoteText(names[i]);
  if (names.size() > kMostShown)
    text += fmt::format(" and {} more", names.size() - kMostShown);
  return text;
}

}  // namespace singa
