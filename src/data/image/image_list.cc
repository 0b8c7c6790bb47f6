// A list is split as the first line that names an image is: whichever way makes
// one of its cells the path of a file.

#include <csv.h>
#include <fmt/core.h>
#include <strings.h>

#include <algorithm>
#include <cctype>
#include <filesystem>
#include <map>
#include <optional>
#include <utility>

#include "base/error.h"
#include "data/dataset/cell.h"
#include "data/image/image_file.h"
#include "data/image/image_listing.h"
#include "data/io/text_lines.h"

namespace singa {
namespace {

namespace fs = std::filesystem;
using Cells = std::vector<std::string>;

constexpr std::string_view kBlanks = " \t";
constexpr std::string_view kSeparators = "\t;, ";

std::string_view Trim(std::string_view text) {
  const size_t first = text.find_first_not_of(kBlanks);
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(kBlanks) + 1 - first);
}

// The cells of `line`, without empty cells at the end.
Cells SplitCsv(std::string_view line, char separator) {
  // No exception may pass through libcsv, so the cells go into room that is
  // there.
  struct Found {
    std::string text;
    std::vector<size_t> ends;
  } found;
  found.text.reserve(line.size());
  found.ends.reserve(line.size() + 1);
  const auto add = [](void* text, size_t size, void* to) noexcept {
    auto& all = *static_cast<Found*>(to);
    all.text += Trim({static_cast<const char*>(text), size});
    all.ends.push_back(all.text.size());
  };
  csv_parser parser{};
  csv_init(&parser, 0);
  csv_set_delim(&parser, separator);
  const size_t parsed =
      csv_parse(&parser, line.data(), line.size(), add, nullptr, &found);
  csv_fini(&parser, add, nullptr, &found);
  csv_free(&parser);
  if (parsed != line.size()) throw std::bad_alloc();
  Cells cells;
  size_t begin = 0;
  for (const size_t end : found.ends) {
    cells.push_back(found.text.substr(begin, end - begin));
    begin = end;
  }
  while (!cells.empty() && cells.back().empty()) cells.pop_back();
  return cells;
}

// Splits `line` into a path and a label, either of which may have blanks in it.
// The path ends with its closing quote, or else its suffix, or else at the last
// blank.
Cells SplitAtBlank(std::string_view line) {
  size_t end = HasImageSuffix(line) ? line.npos : line.find_last_of(kBlanks);
  for (size_t at = 1; at < line.size() && end != line.npos; ++at) {
    if (kBlanks.find(line[at]) == line.npos) continue;
    if (line[0] == '"' ? line[at - 1] == '"'
                       : HasImageSuffix(line.substr(0, at))) {
      end = at;
      break;
    }
  }
  if (line.starts_with('"') && line.find('"', 1) + 1 == line.size())
    end = line.npos;
  Cells cells = SplitCsv(line.substr(0, end), '\0');  // Removes quotes.
  if (end == line.npos) return cells;
  for (std::string& label : SplitCsv(line.substr(end), '\0'))
    cells.push_back(std::move(label));
  return cells;
}

Cells Split(std::string_view line, char separator) {
  return separator == ' ' ? SplitAtBlank(line) : SplitCsv(line, separator);
}

bool IsFile(const fs::path& path) {
  std::error_code ignored;
  return fs::is_regular_file(path, ignored);
}

// A list from Windows has backslashes.
fs::path Resolve(const fs::path& base, std::string cell) {
  if (cell.find('\\') != std::string::npos && !IsFile(base / cell))
    std::replace(cell.begin(), cell.end(), '\\', '/');
  return base / cell;
}

class ListParser {
 public:
  explicit ListParser(const ReadOptions& options)
      : options_(options),
        reads_labels_(options.has_label && !options.skips_labels) {}

  void AddLine(int64_t number, std::string_view line) {
    line_ = number;
    line = Trim(line);
    if (line.find_first_not_of(" \t,;\"") == line.npos || line == "#" ||
        line.starts_with("# ")) {
      return;
    }
    if (!form_) {
      form_ = DetectForm(line);
      if (!form_) return AddHeading(line);
      if (reads_labels_) FindLabelColumn(*form_);
    }
    AddImage(*form_, Split(line, form_->separator));
  }

  ImageListing Finish() && {
    if (!listing_.images.empty()) {
      RefuseSampleAmongHeadings(form_.value());
      return std::move(listing_);
    }
    throw InputError(fmt::format(
        "{} names no image; write an image file's path and its label on "
        "each line. A table of numbers needs type: kCSVInput",
        options_.path));
  }

 private:
  struct Form {
    char separator = ' ';
    fs::path base;  // Where relative paths start.
    size_t columns = 1;
    size_t path_column = 0;
    std::optional<size_t> label_column{};
  };

  [[nodiscard]] InputError Error(std::string_view problem) const {
    return InputError{
        fmt::format("{}, line {}: {}", options_.path, line_, problem)};
  }
  [[nodiscard]] fs::path folder() const {
    return fs::path(options_.path).parent_path();
  }

  [[nodiscard]] std::optional<Form> DetectForm(std::string_view line) const {
    std::optional<Form> best;
    for (const fs::path& base : {folder(), fs::path()}) {
      for (const char separator : kSeparators) {
        const Cells cells = Split(line, separator);
        for (size_t i = 0; i < cells.size(); ++i) {
          const fs::path path = Resolve(base, cells[i]);
          // A lone path shows no separator, so the last one tried is kept.
          if (IsFile(path) &&
              (HasImageSuffix(cells[i]) || !path.has_extension() ||
               HoldsImage(path)) &&
              (!best || best->columns == 1)) {
            best = Form{separator, base, cells.size(), i};
          }
        }
      }
      if (best) break;
    }
    return best;
  }

  // Takes `line` as a title or a header, unless it is a sample whose image is
  // missing.
  void AddHeading(std::string_view line) {
    headings_[line_] = line;
    if (MentionsImages(line)) throw NoSuchImage(line);
  }

  [[nodiscard]] InputError NoSuchImage(std::string_view line) const {
    return Error(fmt::format(
        "{} names no file that exists and is an image; write each image's "
        "path, from the "
        "list's folder or from the current directory, and then its label",
        QuoteText(line)));
  }

  // A line with the cells of a sample is one if its path has a suffix or a
  // folder, or its label is a sample's too.
  void RefuseSampleAmongHeadings(const Form& form) {
    for (const auto& [number, line] : headings_) {
      const Cells cells = Split(line, form.separator);
      if (cells.size() != form.columns || IsCsvNumber(cells[form.path_column]))
        continue;
      const fs::path path = cells[form.path_column];
      const std::string suffix = path.extension();
      const auto has_its_label = [&](const ListedImage& image) {
        return form.label_column && image.label == cells[*form.label_column];
      };
      line_ = number;
      if (path.has_parent_path() ||
          (suffix.size() > 2 &&
           std::isalpha(static_cast<unsigned char>(suffix[1])) != 0) ||
          std::any_of(listing_.images.begin(), listing_.images.end(),
                      has_its_label))
        throw NoSuchImage(line);
    }
  }

  void FindLabelColumn(Form& form) const {
    const Cells names = headings_.empty() ? Cells()
                                          : SplitCsv(headings_.rbegin()->second,
                                                     form.separator);
    const std::vector<std::string>& written = options_.table.label_columns;
    if (written.size() > 1)
      throw Error("an image has one label; write one `label_column`");
    const auto is_label = [&](size_t column) {
      const char* name = column < names.size() ? names[column].c_str() : "";
      if (!written.empty())
        return written[0] == name || written[0] == std::to_string(column + 1);
      return form.columns == 2 || strcasecmp(name, "label") == 0 ||
             strcasecmp(name, "class") == 0 || strcasecmp(name, "target") == 0;
    };
    for (size_t column = 0; column < form.columns; ++column) {
      if (column == form.path_column || !is_label(column)) continue;
      form.label_column = column;
      return;
    }
    if (form.columns == 1 && written.empty()) return;
    throw Error(fmt::format(
        "none of its {} cells is known to be the label; write that column's "
        "name in the header, or its number from 1, as `label_column`",
        form.columns));
  }

  void AddImage(const Form& form, Cells cells) {
    const size_t found = cells.size();
    cells.resize(std::max(found, form.columns));
    if (cells[form.path_column].empty())
      throw Error("the image's path is missing; write it, or remove the line");
    ListedImage image{.path = Resolve(form.base, cells[form.path_column]),
                      .line = line_};
    if (form.label_column) image.label = std::move(cells[*form.label_column]);
    if (form.label_column && image.label.empty()) {
      throw Error(fmt::format(
          "{} has no label; write it as on line {}, with the same separator",
          QuoteText(cells[form.path_column]), FirstLine()));
    }
    if (reads_labels_ && found > form.columns && form.columns <= 2) {
      throw Error(fmt::format(
          "it has {} cells, but line {} has {}; give every image one label, "
          "and put quotes round a path or label that has the separator in it",
          found, FirstLine(), form.columns));
    }
    listing_.images.push_back(std::move(image));
  }

  [[nodiscard]] int64_t FirstLine() const {
    return listing_.images.empty() ? line_ : listing_.images.front().line;
  }

  const ReadOptions& options_;
  bool reads_labels_;
  int64_t line_ = 0;
  std::map<int64_t, std::string>
      headings_;  // The lines before the first image.
  std::optional<Form> form_;
  ImageListing listing_;
};

}  // namespace

ImageListing ReadImageList(const ReadOptions& options) {
  ListParser parser(options);
  ForEachLine(options.path, "a list of images",
              [&](int64_t number, std::string_view line) {
                parser.AddLine(number, line);
              });
  return std::move(parser).Finish();
}

bool MentionsImages(std::string_view head) {
  for (size_t end = 1; end <= head.size(); ++end) {
    if (HasImageSuffix(head.substr(0, end))) return true;
  }
  return false;
}

}  // namespace singa
