// What metrics.jsonl holds, in bounded memory.

#ifndef SINGA_REPORT_HISTORY_H_
#define SINGA_REPORT_HISTORY_H_

#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

namespace singa {

// The reports of one phase by one group.
struct Series {
  // The series' name, such as "train", "train-group1" or "test".
  [[nodiscard]] std::string Name() const;
  bool operator==(const Series&) const = default;
  bool operator<(const Series& other) const {
    return std::tie(phase, group) < std::tie(other.phase, other.group);
  }

  std::string phase;
  int group = 0;
};

// Values by step. When there are too many, neighbours are merged.
class Curve {
 public:
  static constexpr size_t kMostPoints = 400;

  // The means and the extremes of `count` values.
  struct Point {
    double step = 0;
    double value = 0;
    double least = 0, most = 0;
    int64_t count = 1;
  };

  // Leaves out a value that is not finite.
  void Add(int64_t step, double value);

  [[nodiscard]] const std::vector<Point>& points() const { return points_; }
  // How many values each point but the last stands for.
  [[nodiscard]] int64_t span() const { return span_; }

 private:
  std::vector<Point> points_;
  int64_t span_ = 1;
};

using Curves = std::map<Series, Curve>;

class History {
 public:
  static constexpr int kMostGroups = 6;  // Later groups have no curves.

  // The layer, or "" for the net as a whole, and the metric's name.
  using Metric = std::pair<std::string, std::string>;
  struct Line {
    int64_t step = 0;
    std::map<std::string, double> values;     // The whole net's metrics.
    std::map<std::string, double> guesses{};  // Those of always guessing.
  };

  explicit History(std::filesystem::path path) : path_(std::move(path)) {}

  void set_path(std::filesystem::path path) { path_ = std::move(path); }
  // Has Update keep the validation of `step`, if it has yet to read that.
  void KeepValidationOf(int64_t step) { kept_step_ = step; }

  // Reads the whole lines that the file has gained. Skips any that is no
  // report.
  void Update();

  [[nodiscard]] const std::map<Metric, Curves>& curves() const {
    return curves_;
  }
  [[nodiscard]] const std::map<Series, Line>& last() const { return last_; }
  // The result of `phase`: its last line, or with early stopping the kept
  // model's. `is_finished` says that the last test was of that model.
  [[nodiscard]] std::optional<Line> ResultOf(const std::string& phase,
                                             bool is_finished) const;
  // The `time` of the last line.
  [[nodiscard]] double seconds() const { return seconds_; }

 private:
  void AddLine(const std::string& text);

  std::filesystem::path path_;
  int64_t bytes_read_ = 0;
  std::map<Metric, Curves> curves_;
  std::map<Series, Line> last_;
  int64_t kept_step_ = -1;
  std::optional<Line> kept_validation_;
  double seconds_ = 0;
};

}  // namespace singa

#endif  // SINGA_REPORT_HISTORY_H_
