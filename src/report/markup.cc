#include "report/markup.h"

#include <fmt/format.h>

#include <cmath>
#include <utility>

namespace singa {

Markup::Attribute::Attribute(const char* key, std::string text)
    : name(key), value(std::move(text)) {}

Markup::Attribute::Attribute(const char* key, double number)
    : name(key), value(fmt::format("{:g}", std::round(number * 10) / 10)) {}

void Markup::Open(const char* name, Attributes attributes) {
  printer_.OpenElement(name, /*compactMode=*/true);
  for (const Attribute& attribute : attributes)
    printer_.PushAttribute(attribute.name, attribute.value.c_str());
}

void Markup::Close() {
  Text("");  // HTML would take <td/> for a start tag.
  printer_.CloseElement(/*compactMode=*/true);
}

void Markup::Add(const char* name, const std::string& text,
                 Attributes attributes) {
  Nest(name, attributes, [&] { Text(text); });
}

void Markup::Headings(std::initializer_list<const char*> headings) {
  Nest("tr", {}, [&] {
    for (const char* heading : headings) Add("th", heading, {{"scope", "col"}});
  });
}

std::string CountText(int64_t count) {
  return fmt::format("{}", fmt::group_digits(count));
}

std::string CountText(int64_t count, const char* noun) {
  return fmt::format("{} {}{}", CountText(count), noun, count == 1 ? "" : "s");
}

std::string PercentText(double part, double whole) {
  return whole > 0 ? fmt::format("{:.1f}%", 100 * part / whole) : "–";
}

std::string SecondsText(double seconds) {
  const auto in = [](double value, const char* unit) {
    const int decimals = value < 10 ? 2 : (value < 100 ? 1 : 0);
    return fmt::format("{:.{}f} {}", value, decimals, unit);
  };
  if (seconds <= 0) return "–";
  if (seconds < 1e-3) return in(seconds * 1e6, "µs");
  if (seconds < 1) return in(seconds * 1e3, "ms");
  if (seconds < 60) return in(seconds, "s");
  const int64_t whole = std::llround(seconds);
  if (whole < 3600)
    return fmt::format("{} min {:02} s", whole / 60, whole % 60);
  return fmt::format("{} h {:02} min", whole / 3600, whole / 60 % 60);
}

}  // namespace singa
