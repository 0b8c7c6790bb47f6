#include "inference/csv_cells.h"

#include <charconv>
#include <cmath>
#include <iomanip>
#include <sstream>

namespace singa {
namespace {

bool IsNumber(std::string_view text) {
  double value = 0;
  const char* const last = text.data() + text.size();
  const auto [end, error] = std::from_chars(text.data(), last, value);
  return error == std::errc() && end == last && std::isfinite(value);
}

// Whether a spreadsheet would evaluate `text`. A class name such as -1, +1 or +
// is no formula.
bool IsFormula(std::string_view text) {
  const size_t start = text.find_first_not_of(" \t\r\n");
  if (start == std::string_view::npos || text == "+" || text == "-")
    return false;
  const char first = text[start];
  return first == '=' || first == '@' ||
         ((first == '+' || first == '-') && !IsNumber(text.substr(start + 1)));
}

}  // namespace

std::string TextCell(std::string_view text) {
  std::string cell = IsFormula(text) ? "'" : "";
  cell += text;
  // Spreadsheets also split at semicolons and tabs, and trim spaces.
  if (!cell.empty() && cell.front() != ' ' && cell.back() != ' ' &&
      cell.find_first_of(",;\t\"\r\n") == std::string::npos)
    return cell;
  std::ostringstream quoted;
  quoted << std::quoted(cell, '"', '"');
  return quoted.str();
}

}  // namespace singa
