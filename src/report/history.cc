#include "report/history.h"

#include <algorithm>
#include <cmath>
#include <fstream>
#include <nlohmann/json.hpp>

#include "report/figures.h"

namespace singa {
namespace {

using Json = nlohmann::json;
using Point = Curve::Point;

Point Merge(const Point& a, const Point& b) {
  const int64_t count = a.count + b.count;
  const double fraction =
      static_cast<double>(b.count) / static_cast<double>(count);
  return {std::lerp(a.step, b.step, fraction),
          std::lerp(a.value, b.value, fraction), std::min(a.least, b.least),
          std::max(a.most, b.most), count};
}

bool IsReport(Json& line) {
  return line.is_object() && line["step"].is_number_unsigned() &&
         line["step"] <= INT32_MAX && line["phase"].is_string() &&
         line["group"].is_number_unsigned() && line["time"].is_number();
}

}  // namespace

std::string Series::Name() const {
  return group == 0 ? phase : phase + "-group" + std::to_string(group);
}

void Curve::Add(int64_t step, double value) {
  // Values are clamped so that the length of an axis is finite too.
  constexpr double kLargest = 1e300;
  if (!std::isfinite(value)) return;
  value = std::clamp(value, -kLargest, kLargest);
  const Point point{static_cast<double>(step), value, value, value};
  if (!points_.empty() && points_.back().count < span_) {
    points_.back() = Merge(points_.back(), point);
    return;
  }
  if (points_.size() == kMostPoints) {
    for (size_t i = 0; i < kMostPoints / 2; ++i)
      points_[i] = Merge(points_[2 * i], points_[2 * i + 1]);
    points_.resize(kMostPoints / 2);
    span_ *= 2;
  }
  points_.push_back(point);
}

void History::Update() {
  std::ifstream file(path_, std::ios::binary);
  file.seekg(bytes_read_);
  for (std::string text; std::getline(file, text) && !file.eof();) {
    bytes_read_ += std::ssize(text) + 1;
    AddLine(text);
  }
}

std::optional<History::Line> History::ResultOf(const std::string& phase,
                                               bool is_finished) const {
  if (kept_validation_ && phase == "validation") return kept_validation_;
  const auto last = last_.find({phase});
  if (last == last_.end()) return std::nullopt;
  Line line = last->second;
  if (kept_validation_ && phase == "test" && is_finished)
    line.step = kept_validation_->step;
  return line;
}

void History::AddLine(const std::string& text) {
  Json line = Json::parse(text, nullptr, /*allow_exceptions=*/false);
  if (!IsReport(line)) return;
  const Series series{line["phase"], line["group"]};
  const int64_t step = line["step"];
  seconds_ = line["time"];
  const Json layers = std::move(line["layers"]);
  for (const char* key : {"step", "group", "time"}) line.erase(key);

  Line& last = last_[series] = {step, {}};
  const auto add = [&](const std::string& layer, const Json& metrics) {
    for (const auto& metric : metrics.items()) {
      if (!metric.value().is_number()) continue;
      if (metric.key().starts_with(kGuessingPrefix)) {
        last.guesses[metric.key().substr(kGuessingPrefix.size())] =
            metric.value();
        continue;
      }
      if (layer.empty()) last.values[metric.key()] = metric.value();
      if (series.group < kMostGroups)
        curves_[{layer, metric.key()}][series].Add(step, metric.value());
    }
  };
  add("", line);
  if (series.phase == "validation" && step == kept_step_)
    kept_validation_ = last;
  for (const auto& layer : layers.items()) {
    if (layer.value().is_object()) add(layer.key(), layer.value());
  }
}

}  // namespace singa
