// A chart for each metric, with a line for each phase and group.

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "report/axis.h"
#include "report/figures.h"
#include "report/sections.h"

namespace singa {
namespace {

using Point = Curve::Point;

struct Range {
  void Add(double value) {
    least = std::min(least, value);
    most = std::max(most, value);
  }

  double least = std::numeric_limits<double>::max();
  double most = std::numeric_limits<double>::lowest();
};

// The CSS class that gives a series its colour.
std::string ColourOf(const Series& series) {
  return series.phase == "train" ? fmt::format("group{}", series.group)
                                 : series.phase;
}

Axis StepsOf(const Curves& curves) {
  Range steps;
  for (const auto& [series, curve] : curves) {
    for (const Point& point : curve.points()) steps.Add(point.step);
  }
  return Axis::OfSteps(steps.least < steps.most / 2 ? 0 : steps.least,
                       steps.most);
}

Axis ValuesOf(const Curves& curves, bool may_be_logarithmic) {
  constexpr double kMostLinearRatio = 100;
  Range values;
  for (const auto& [series, curve] : curves) {
    for (const Point& point : curve.points()) {
      values.Add(point.least);
      values.Add(point.most);
    }
  }
  return may_be_logarithmic && values.least > 0 &&
                 values.most > kMostLinearRatio * values.least
             ? Axis::Logarithmic(values.least, values.most)
             : Axis::Linear(values.least, values.most);
}

class Chart {
 public:
  // Each of `curves` has a point.
  Chart(const Curves& curves, bool may_be_logarithmic, Markup& page)
      : curves_(curves),
        page_(page),
        steps_(StepsOf(curves)),
        values_(ValuesOf(curves, may_be_logarithmic)) {
    for (const Axis::Tick& tick : values_.ticks())
      left_ = std::max(
          left_, 8 + kDigitWidth * static_cast<double>(tick.label.size()));
  }

  void Write(const std::string& title) {
    page_.Nest("figure", {}, [&] {
      page_.Nest("figcaption", {}, [&] {
        page_.Add("bdi", title);
        page_.Add("small", values_.is_logarithmic() ? " by step, log scale"
                                                    : " by step");
      });
      page_.Nest("svg",
                 {{"viewBox", fmt::format("0 0 {} {}", kWidth, kHeight)},
                  {"role", "img"},
                  {"aria-label", title}},
                 [&] {
                   WriteAxes();
                   // Training lies beneath, as it is the noisiest.
                   for (const bool trains : {true, false}) {
                     for (const auto& [series, curve] : curves_) {
                       if ((series.phase == "train") == trains)
                         WriteCurve(series, curve);
                     }
                   }
                 });
    });
  }

 private:
  static constexpr double kWidth = 360, kHeight = 220;
  static constexpr double kRight = kWidth - 16, kTop = 8,
                          kBottom = kHeight - 22;
  static constexpr double kDigitWidth = 6.6;

  [[nodiscard]] double X(double step) const {
    return std::lerp(left_, kRight, steps_.Fraction(step));
  }
  [[nodiscard]] double Y(double value) const {
    return std::lerp(kBottom, kTop, values_.Fraction(value));
  }
  [[nodiscard]] std::string At(double step, double value) const {
    return fmt::format("{:.1f},{:.1f} ", X(step), Y(value));
  }

  void WriteAxes() {
    for (const Axis::Tick& tick : values_.ticks()) {
      const double y = Y(tick.value);
      page_.Add("line", "",
                {{"x1", left_}, {"y1", y}, {"x2", kRight}, {"y2", y}});
      page_.Add("text", tick.label,
                {{"class", "value"}, {"x", left_ - 6}, {"y", y}});
    }
    for (const Axis::Tick& tick : steps_.ticks()) {
      const double x = X(tick.value);
      page_.Add("line", "",
                {{"x1", x}, {"y1", kBottom}, {"x2", x}, {"y2", kBottom + 4}});
      page_.Add("text", tick.label,
                {{"class", "step"}, {"x", x}, {"y", kBottom + 17}});
    }
  }

  void WriteCurve(const Series& series, const Curve& curve) {
    constexpr size_t kMostDots = 30;
    const std::vector<Point>& points = curve.points();
    std::string line;
    std::string band;
    for (const Point& point : points) {
      line += At(point.step, point.value);
      band += At(point.step, point.most);
    }
    for (size_t i = points.size(); i-- > 0;)
      band += At(points[i].step, points[i].least);

    page_.Nest("g", {{"class", ColourOf(series)}}, [&] {
      page_.Add("title", series.Name());
      if (curve.span() > 1) page_.Add("polygon", "", {{"points", band}});
      page_.Add("polyline", "", {{"points", line}});
      if (points.size() > kMostDots) return;
      for (const Point& point : points) {
        page_.Nest("circle",
                   {{"cx", X(point.step)}, {"cy", Y(point.value)}, {"r", 2.4}},
                   [&] {
                     page_.Add("title", fmt::format("{}, step {:.0f}: {:.6g}",
                                                    series.Name(), point.step,
                                                    point.value));
                   });
      }
    });
  }

  const Curves& curves_;
  Markup& page_;
  Axis steps_, values_;
  double left_ = 0;
};

// The net's loss, its other metrics, then those of single layers where several
// have the same.
std::vector<History::Metric> ChooseMetrics(const History& history) {
  constexpr size_t kMostCharts = 23;
  std::map<std::string, int> layers;  // By the name of the metric.
  for (const auto& [metric, curves] : history.curves())
    layers[metric.second] += metric.first.empty() ? 0 : 1;
  std::vector<History::Metric> chosen;
  for (const auto& [metric, curves] : history.curves()) {
    if (!metric.first.empty() && layers[metric.second] == 1) continue;
    const bool leads = metric == History::Metric("", "loss");
    chosen.insert(leads ? chosen.begin() : chosen.end(), metric);
  }
  chosen.resize(std::min(chosen.size(), kMostCharts));
  return chosen;
}

void WriteLegend(const RunDescription& run, const History& history,
                 Markup& page) {
  page.Nest("ul", {{"class", "legend"}}, [&] {
    for (const char* phase : {"train", "validation", "test"}) {
      for (int group = 0; group < History::kMostGroups; ++group) {
        const Series series{phase, group};
        if (!history.last().contains(series)) continue;
        const bool numbered =
            series.phase == "train" && (run.groups > 1 || group > 0);
        page.Add("li", numbered ? fmt::format("train, group {}", group) : phase,
                 {{"class", ColourOf(series)}});
      }
    }
  });
}

bool Varies(const Curve& curve) {
  const std::vector<Point>& points = curve.points();
  return std::any_of(points.begin(), points.end(), [&](const Point& point) {
    return point.value != points.front().value;
  });
}

}  // namespace

void WriteCurves(const RunDescription& run, const History& history,
                 Markup& page) {
  if (history.curves().empty()) return;
  int64_t span = 1;
  page.Section("curves", "Curves", [&] {
    WriteLegend(run, history, page);
    page.Nest("div", {{"class", "charts"}}, [&] {
      for (const auto& [layer, name] : ChooseMetrics(history)) {
        const Curves& curves = history.curves().at({layer, name});
        Chart(curves, !IsBetterWhenHigher(name), page)
            .Write(layer.empty() ? name : fmt::format("{} of {}", name, layer));
        for (const auto& [series, curve] : curves)
          span = std::max(span, curve.span());
      }
      if (!Varies(run.learning_rate)) return;
      const Curves rates{{{"train"}, run.learning_rate}};
      Chart(rates, false, page).Write("learning rate");
    });
    if (span > 1)
      page.Note(
          fmt::format("A point is the mean of up to {} reports, and the shade "
                      "spans their values.",
                      CountText(span)));
    if (run.groups > History::kMostGroups)
      page.Note(fmt::format("These are the first {} of {} groups.",
                            History::kMostGroups, run.groups));
  });
}

}  // namespace singa
