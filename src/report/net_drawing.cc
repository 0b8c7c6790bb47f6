// The net as one column of boxes. An arrow joins neighbours, and any other
// connection runs down a lane at the left. So the width is the same for every
// net, and the browser can cut a long one into columns.

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <utility>

#include "report/sections.h"

namespace singa {
namespace {

constexpr double kDrawingWidth = 340;
constexpr double kRowHeight = 50;
constexpr double kGap = 12;  // Above each box.
constexpr int kRowsPerPicture = 3;
constexpr int kMostRowsUncut = 9;

// The connection from one layer to the readers that do not come right after it.
struct Bypass {
  int source = 0;
  bool is_labels = false;
  std::vector<int> readers;  // In net order.
  int lane = 0;              // Counted from the boxes outwards.
};

// The same net in an order that follows each branch as far as it can.
std::vector<ReportedLayer> AlongBranches(
    const std::vector<ReportedLayer>& layers) {
  std::vector<std::vector<int>> readers(layers.size());  // The last one first.
  std::vector<size_t> unplaced_sources(layers.size());
  std::vector<int> ready;  // A stack.
  for (int layer = static_cast<int>(layers.size()) - 1; layer >= 0; --layer) {
    const ReportedLayer& description = layers[layer];
    for (const int source : description.sources)
      readers[source].push_back(layer);
    for (const int source : description.label_sources)
      readers[source].push_back(layer);
    unplaced_sources[layer] =
        description.sources.size() + description.label_sources.size();
    if (unplaced_sources[layer] == 0) ready.push_back(layer);
  }
  std::vector<ReportedLayer> ordered;
  std::vector<int> places(layers.size());
  while (!ready.empty()) {
    const int layer = ready.back();
    ready.pop_back();
    places[layer] = static_cast<int>(ordered.size());
    ReportedLayer& description = ordered.emplace_back(layers[layer]);
    for (int& source : description.sources) source = places[source];
    for (int& source : description.label_sources) source = places[source];
    for (const int reader : readers[layer]) {
      if (--unplaced_sources[reader] == 0) ready.push_back(reader);
    }
  }
  return ordered;
}

std::vector<Bypass> FindBypasses(const std::vector<ReportedLayer>& layers) {
  std::map<std::pair<int, bool>, std::vector<int>> readers;
  for (int layer = 0; layer < std::ssize(layers); ++layer) {
    for (const int source : layers[layer].sources) {
      if (source + 1 != layer) readers[{source, false}].push_back(layer);
    }
    for (const int source : layers[layer].label_sources)
      readers[{source, true}].push_back(layer);
  }
  std::vector<Bypass> bypasses;
  bypasses.reserve(readers.size());
  for (const auto& [key, later_layers] : readers)
    bypasses.push_back({key.first, key.second, later_layers});
  return bypasses;
}

// Short bypasses get the inner lanes, so that few lines cross. Returns the
// number of lanes.
int AssignLanes(std::vector<Bypass>& bypasses) {
  std::stable_sort(
      bypasses.begin(), bypasses.end(), [](const Bypass& a, const Bypass& b) {
        return a.readers.back() - a.source < b.readers.back() - b.source;
      });
  std::vector<std::vector<const Bypass*>> lanes;
  for (Bypass& bypass : bypasses) {
    const auto overlaps = [&](const Bypass* other) {
      return other->source < bypass.readers.back() &&
             bypass.source < other->readers.back();
    };
    while (bypass.lane < std::ssize(lanes) &&
           std::any_of(lanes[bypass.lane].begin(), lanes[bypass.lane].end(),
                       overlaps))
      ++bypass.lane;
    if (bypass.lane == std::ssize(lanes)) lanes.emplace_back();
    lanes[bypass.lane].push_back(&bypass);
  }
  return static_cast<int>(lanes.size());
}

// At most `letters` letters of `text`, the last being an ellipsis if some are
// missing.
std::string Shorten(const std::string& text, int letters) {
  if (fmt::format("{:.{}}", text, letters) == text) return text;
  return fmt::format("{:.{}}…", text, letters - 1);
}

std::string ShapesText(const std::vector<Shape>& shapes) {
  std::string text;
  for (const Shape& shape : shapes)
    text +=
        fmt::format("{}{}", text.empty() ? "" : ", ", fmt::join(shape, "×"));
  return text;
}

class NetDrawing {
 public:
  NetDrawing(const std::vector<ReportedLayer>& layers, Markup& page)
      : layers_(AlongBranches(layers)),
        page_(page),
        bypasses_(FindBypasses(layers_)) {
    constexpr double kRoomForLanes = 72;
    const int lanes = AssignLanes(bypasses_);
    lane_width_ = std::min(9.0, kRoomForLanes / std::max(lanes, 1));
    left_ = kArrowRoom + lanes * lane_width_;
  }

  // The pictures are windows on one drawing, so lines go on from one to the
  // next.
  void Write() {
    const int count = static_cast<int>(layers_.size());
    const int rows = count <= kMostRowsUncut ? count : kRowsPerPicture;
    for (int first = 0; first < count; first += rows) {
      const int end = std::min(first + rows, count);
      page_.Nest(
          "svg",
          {{"viewBox", fmt::format("0 {} {} {}", first * kRowHeight,
                                   kDrawingWidth, (end - first) * kRowHeight)}},
          [&] {
            for (const Bypass& bypass : bypasses_)
              WriteBypass(bypass, first, end);
            for (int layer = first; layer < end; ++layer) WriteBox(layer);
          });
    }
  }

 private:
  static constexpr double kArrowRoom = 10;

  static double Top(int layer) { return layer * kRowHeight + kGap - 1; }

  // Draws the part of `bypass` in rows `first` to `end`. A bypass leaves a box
  // low and enters high.
  void WriteBypass(const Bypass& bypass, int first, int end) {
    if (bypass.source >= end || bypass.readers.back() < first) return;
    const double x = left_ - kArrowRoom - (bypass.lane + 0.5) * lane_width_;
    const auto entry = [&](int layer) {
      return Top(layer) + (bypass.is_labels ? 22 : 12);
    };
    const double exit = Top(bypass.source) + (bypass.is_labels ? 16 : 28);
    constexpr double kBend = 4;
    std::string line =
        fmt::format("M{0:g} {1:.0f}H{2:g}q-{3} 0 -{3} {3}V{4:.0f}", left_, exit,
                    x + kBend, kBend, entry(bypass.readers.back()) - kBend);
    std::string heads;
    for (const int reader : bypass.readers) {
      if (reader < first || reader >= end) continue;
      line += fmt::format("M{0:g} {1:.0f}q0 {2} {2} {2}H{3:g}", x,
                          entry(reader) - kBend, kBend, left_ - 2);
      heads += fmt::format("M{:g} {:.0f}l-6 -3.5v7z", left_, entry(reader));
    }
    page_.Add(
        "path", "",
        {{"class", bypass.is_labels ? "link labels" : "link"}, {"d", line}});
    page_.Add("path", "", {{"class", "head"}, {"d", heads}});
  }

  void WriteArrowFromAbove(int layer) {
    const double x = (left_ + kDrawingWidth) / 2;
    page_.Add("path", "",
              {{"class", "head"},
               {"d", fmt::format("M{:g} {:.0f}l-3.5 -6h2.8v-6h1.4v6h2.8z", x,
                                 Top(layer))}});
  }

  // A line of a box, with text at both ends. Letters may be wider than we
  // guess, so the first text has a frame that clips it.
  void WriteLine(double y, const std::string& start, const char* style,
                 const std::string& end) {
    constexpr double kLetterWidth = 7.4;
    constexpr int kLongestEnd = 18;
    const double room =
        kDrawingWidth - left_ - 20 -
        kLetterWidth * std::min<double>(std::ssize(end), kLongestEnd);
    page_.Nest(
        "svg",
        {{"x", left_ + 8}, {"y", y - 12}, {"width", room}, {"height", 16.0}},
        [&] {
          page_.Add("text",
                    Shorten(start, static_cast<int>(room / kLetterWidth)),
                    {{"class", style}, {"y", 12.0}});
        });
    page_.Add("text", Shorten(end, kLongestEnd),
              {{"class", "end"}, {"x", kDrawingWidth - 9}, {"y", y}});
  }

  void WriteBox(int index) {
    // By ReportedLayer::Kind.
    constexpr std::array kStyles{"input", "learns", "plain", "loss"};
    const ReportedLayer& layer = layers_[index];
    if (std::count(layer.sources.begin(), layer.sources.end(), index - 1) > 0)
      WriteArrowFromAbove(index);

    const double width = kDrawingWidth - 1 - left_;
    const std::string shapes = ShapesText(layer.outputs);
    const std::string params =
        layer.params > 0 ? CountText(layer.params, "param") : "";
    page_.Nest("g", {{"class", kStyles[static_cast<int>(layer.kind)]}}, [&] {
      page_.Add("title", fmt::format("{}\n{}\n{}\n{}", layer.name, layer.type,
                                     shapes, params));
      page_.Add("rect", "",
                {{"x", left_},
                 {"y", Top(index)},
                 {"width", width},
                 {"height", kRowHeight - kGap},
                 {"rx", 5.0}});
      WriteLine(Top(index) + 16, layer.name, "name", layer.type);
      WriteLine(Top(index) + 31, shapes, "shape", params);
    });
  }

  std::vector<ReportedLayer> layers_;
  Markup& page_;
  std::vector<Bypass> bypasses_;
  double lane_width_ = 0;
  double left_ = 0;  // The left edge of the boxes.
};

}  // namespace

void WriteNet(const RunDescription& run, Markup& page) {
  page.Section("net", "The training net", [&] {
    page.Note(
        fmt::format("{}, each with the shape of its output for a whole batch. "
                    "Dashed lines carry labels.",
                    CountText(std::ssize(run.layers), "layer")));
    page.Nest("div", {{"class", "drawing"}},
              [&] { NetDrawing(run.layers, page).Write(); });
  });
}

}  // namespace singa
