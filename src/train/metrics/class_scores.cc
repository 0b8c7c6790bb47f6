#include "train/metrics/class_scores.h"

#include <algorithm>
#include <functional>
#include <numeric>

namespace singa {
namespace {

double Ratio(int64_t part, int64_t whole) {
  return static_cast<double>(part) / static_cast<double>(whole);
}

// How many of the `sorted` values are below `value`. std::lower_bound branches
// at each step, and on scores half of its branches are mispredicted.
int64_t CountBelow(const std::vector<double>& sorted, double value) {
  int64_t below = 0;
  for (int64_t open = std::ssize(sorted) + 1; open > 1; open -= open / 2)
    below +=
        open / 2 * static_cast<int64_t>(sorted[below + open / 2 - 1] < value);
  return below;
}

}  // namespace

void ClassCounts::Add(int64_t label, int64_t prediction, int64_t rows) {
  if (rows == 0) return;
  rows_ += rows;
  entries_[label].labelled += rows;
  entries_[prediction].predicted += rows;
  if (label == prediction) entries_[label].right += rows;
}

int64_t ClassCounts::Commonest() const {
  return std::max_element(entries_.begin(), entries_.end(),
                          [](const auto& a, const auto& b) {
                            return a.second.labelled < b.second.labelled;
                          })
      ->first;
}

ClassCounts ClassCounts::Guessing() const {
  ClassCounts counts;
  const int64_t guess = Commonest();
  for (const auto& [label, entry] : entries_)
    counts.Add(label, guess, entry.labelled);
  return counts;
}

double ClassCounts::Accuracy() const {
  int64_t right = 0;
  for (const auto& [label, entry] : entries_) right += entry.right;
  return Ratio(right, rows_);
}

double ClassCounts::ShareOfCommonest(int64_t top) const {
  std::vector<int64_t> sizes;
  sizes.reserve(entries_.size());
  for (const auto& [label, entry] : entries_) sizes.push_back(entry.labelled);
  std::sort(sizes.begin(), sizes.end(), std::greater());
  sizes.resize(top);
  return Ratio(std::accumulate(sizes.begin(), sizes.end(), int64_t{0}), rows_);
}

double ClassCounts::BalancedAccuracy() const {
  double sum = 0;
  double labels = 0;
  for (const auto& [label, entry] : entries_) {
    if (entry.labelled == 0) continue;
    sum += Ratio(entry.right, entry.labelled);
    ++labels;
  }
  return sum / labels;
}

double ClassCounts::F1(int64_t label) const {
  if (!entries_.contains(label)) return 0;
  const Entry& entry = entries_.at(label);
  return Ratio(2 * entry.right, entry.labelled + entry.predicted);
}

double ClassCounts::MacroF1() const {
  double sum = 0;
  for (const auto& [label, entry] : entries_) sum += F1(label);
  return sum / static_cast<double>(entries_.size());
}

std::optional<double> AreaUnderCurve(
    const std::array<std::vector<double>, 2>& scores,
    const WorkerSums& workers) {
  std::vector<double> positives = workers.Gather(scores[1]);
  std::sort(positives.begin(), positives.end());
  // Twice the pairs in the right order, and all pairs. Both are whole numbers.
  std::vector<double> pairs{
      0, static_cast<double>(positives.size() * scores[0].size())};
  for (const double negative : scores[0]) {
    const auto first = positives.begin() + CountBelow(positives, negative);
    const bool ties = first != positives.end() && *first == negative;
    const auto end =
        ties ? std::upper_bound(first, positives.end(), negative) : first;
    pairs[0] += static_cast<double>((positives.end() - first) +
                                    (positives.end() - end));
  }
  workers.Sum(pairs);
  if (pairs[1] == 0) return std::nullopt;
  return pairs[0] / (2 * pairs[1]);
}

}  // namespace singa
