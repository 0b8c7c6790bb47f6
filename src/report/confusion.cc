// The confusion matrix, and the mistakes that are made most.

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <set>
#include <utility>

#include "report/sections.h"

namespace singa {
namespace {

using Cell = Confusion::Cell;

// With more than kMostClasses classes, the matrix shows only kClassesOfMany.
constexpr int64_t kMostClasses = 30;
constexpr size_t kClassesOfMany = 20;
constexpr int64_t kOthers = -1;  // Stands for the classes left out.

class ConfusionView {
 public:
  ConfusionView(const RunDescription& run, Markup& page)
      : run_(run), confusion_(run.confusion.value()), page_(page) {
    for (const Cell& cell : confusion_.cells) {
      const auto [label, prediction, count] = cell;
      total_ += count;
      labelled_[label] += count;
      predicted_[prediction] += count;
      if (label == prediction) {
        right_ += count;
      } else {
        mistakes_.push_back(cell);
      }
    }
    std::stable_sort(mistakes_.begin(), mistakes_.end(),
                     [](const Cell& a, const Cell& b) { return a[2] > b[2]; });
    ChooseClasses();
  }

  void Write() {
    page_.Add(
        "p",
        fmt::format(
            "In the {} at step {}, {} of {} answers were right ({:.2f}%).",
            run_.confusion_phase, CountText(run_.confusion_step),
            CountText(right_), CountText(total_),
            100 * static_cast<double>(right_) / static_cast<double>(total_)));
    if (shown_.empty()) return;
    page_.Nest("p", {{"class", "note"}}, [&] {
      page_.Text(
          "Rows are labels, and columns are the classes with the best score in "
          "layer \"");
      page_.Add("bdi", confusion_.layer);
      page_.Text("\".");
      if (confusion_.classes > kMostClasses)
        page_.Text(fmt::format(
            " These are the {} of {} classes that are confused most.",
            shown_.size() - 1, CountText(confusion_.classes)));
    });
    page_.Nest("div", {{"class", "beside"}}, [&] {
      page_.Nest("div", {{"class", "scrolls"}}, [&] { WriteMatrix(); });
      if (confusion_.classes > 2 && !mistakes_.empty()) WriteMistakes();
    });
  }

 private:
  void ChooseClasses() {
    const bool has_all = confusion_.classes <= kMostClasses;
    std::set<int64_t> chosen;
    for (int64_t i = 0; has_all && i < confusion_.classes; ++i)
      chosen.insert(i);
    for (const auto& [label, prediction, count] : mistakes_) {
      if (chosen.size() + 2 > kClassesOfMany) break;
      chosen.insert({label, prediction});
    }
    shown_.assign(chosen.begin(), chosen.end());
    if (!has_all && !shown_.empty()) shown_.push_back(kOthers);

    const auto place = [&](int64_t i) {
      return chosen.contains(i) ? i : kOthers;
    };
    for (const auto& [label, prediction, count] : confusion_.cells)
      counts_[{place(label), place(prediction)}] += count;
  }

  [[nodiscard]] std::string NameOf(int64_t index) const {
    if (index == kOthers) return "(others)";
    return index < std::ssize(run_.class_names) ? run_.class_names[index]
                                                : std::to_string(index);
  }

  // The style sheet may cut a name short, so it is a tooltip too.
  void WriteName(const char* element, int64_t index, const char* style) {
    page_.Nest(element, {{"class", style}, {"title", NameOf(index)}},
               [&] { page_.Add("bdi", NameOf(index)); });
  }

  void WriteFractionRight(int64_t index, int64_t whole) {
    page_.Add("td",
              index == kOthers
                  ? ""
                  : PercentText(static_cast<double>(counts_[{index, index}]),
                                static_cast<double>(whole)),
              {{"class", "share"}});
  }

  void WriteCell(int64_t label, int64_t prediction) {
    const int64_t count = counts_[{label, prediction}];
    if (label == kOthers && prediction == kOthers) return page_.Add("td", "");
    if (count == 0) return page_.Add("td", "0", {{"class", "none"}});
    // The root lets rare mistakes show.
    const double shade = label == kOthers || prediction == kOthers
                             ? 0
                             : std::sqrt(static_cast<double>(count) /
                                         static_cast<double>(labelled_[label]));
    page_.Add("td", CountText(count),
              {{"class", label == prediction ? "right" : "wrong"},
               {"style", fmt::format("--shade:{:.2f}", shade)}});
  }

  void WriteMatrix() {
    constexpr size_t kLongestLevelName = 4;
    const bool level = std::all_of(
        shown_.begin(), shown_.end(),
        [&](int64_t i) { return NameOf(i).size() <= kLongestLevelName; });
    page_.Nest("table", {{"id", "matrix"}}, [&] {
      page_.Nest("tr", {}, [&] {
        page_.Add("td", "");
        for (const int64_t prediction : shown_)
          WriteName("th", prediction, level ? "level" : "upright");
        page_.Add("th", "recall", {{"class", "share"}});
      });
      for (const int64_t label : shown_) {
        page_.Nest("tr", {}, [&] {
          WriteName("th", label, "name");
          for (const int64_t prediction : shown_) WriteCell(label, prediction);
          WriteFractionRight(label, labelled_[label]);
        });
      }
      page_.Nest("tr", {}, [&] {
        page_.Add("th", "precision", {{"class", "name share"}});
        for (const int64_t prediction : shown_)
          WriteFractionRight(prediction, predicted_[prediction]);
        page_.Add("td", "");
      });
    });
  }

  void WriteMistakes() {
    constexpr size_t kMostShown = 10;
    page_.Nest("table", {{"id", "mistakes"}, {"class", "list"}}, [&] {
      page_.Add("caption", "The most frequent mistakes");
      page_.Headings({"label", "taken for", "times", "of label"});
      for (size_t i = 0; i < std::min(mistakes_.size(), kMostShown); ++i) {
        page_.Nest("tr", {}, [&] {
          const auto [label, prediction, count] = mistakes_[i];
          WriteName("td", label, "name");
          WriteName("td", prediction, "name");
          page_.Add("td", CountText(count));
          page_.Add("td", PercentText(static_cast<double>(count),
                                      static_cast<double>(labelled_[label])));
        });
      }
    });
  }

  const RunDescription& run_;
  const Confusion& confusion_;
  Markup& page_;
  int64_t total_ = 0;
  int64_t right_ = 0;
  std::map<int64_t, int64_t> labelled_, predicted_;  // By class.
  std::vector<Cell> mistakes_;                       // The most frequent first.
  std::vector<int64_t> shown_;
  // The matrix's cells, by label and prediction.
  std::map<std::pair<int64_t, int64_t>, int64_t> counts_;
};

}  // namespace

void WriteConfusion(const RunDescription& run, Markup& page) {
  if (!run.confusion || run.confusion.value().cells.empty()) return;
  page.Section("confusion", "Confusion matrix",
               [&] { ConfusionView(run, page).Write(); });
}

}  // namespace singa
