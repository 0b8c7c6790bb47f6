// Writes HTML and SVG in which text can only ever be text.

#ifndef SINGA_REPORT_MARKUP_H_
#define SINGA_REPORT_MARKUP_H_

#include <tinyxml2.h>

#include <cstdint>
#include <initializer_list>
#include <string>

namespace singa {

// Names of elements and attributes are literals. All else is escaped.
class Markup {
 public:
  struct Attribute {
    Attribute(const char* key, std::string text);
    // Rounds `number` to a tenth.
    Attribute(const char* key, double number);

    const char* name;
    std::string value;
  };
  using Attributes = std::initializer_list<Attribute>;

  // An element that has what `fill` writes.
  void Nest(const char* name, Attributes attributes, const auto& fill) {
    Open(name, attributes);
    fill();
    Close();
  }
  // An element that has only text.
  void Add(const char* name, const std::string& text,
           Attributes attributes = {});
  void Text(const std::string& text) { printer_.PushText(text.c_str()); }

  // A section of the page, under a heading.
  void Section(const char* id, const std::string& heading, const auto& fill) {
    Nest("section", {{"id", id}}, [&] {
      Add("h2", heading);
      fill();
    });
  }
  void Note(const std::string& text) { Add("p", text, {{"class", "note"}}); }
  // A row of column headings.
  void Headings(std::initializer_list<const char*> headings);

  [[nodiscard]] std::string str() const { return printer_.CStr(); }

 private:
  void Open(const char* name, Attributes attributes);
  void Close();

  tinyxml2::XMLPrinter printer_;
};

// A count as text, such as "1,234,567".
std::string CountText(int64_t count);
// A count with its noun, such as "1 step" or "2,000 steps".
std::string CountText(int64_t count, const char* noun);
// A percentage, such as "91.2%", or a dash if `whole` is 0.
std::string PercentText(double part, double whole);
// A duration, such as "12.3 µs", "4.56 s" or "2 h 05 min".
std::string SecondsText(double seconds);

}  // namespace singa

#endif  // SINGA_REPORT_MARKUP_H_
