#include "data/schema/table_form.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cctype>

#include "data/dataset/cell.h"

namespace singa {
namespace {

// The words of a name such as "userID", in lower case, each between spaces.
std::string WordsOf(const std::string& name) {
  std::string words = " ";
  for (size_t i = 0; i < name.size(); ++i) {
    const unsigned char letter = name[i];
    if (i > 0 && std::isupper(letter) != 0 && name[i - 1] >= 'a') words += ' ';
    words += letter < 0x80 && std::isalnum(letter) == 0 ? ' ' : name[i];
  }
  return LowerCase(words + ' ');
}

bool HasWord(const std::string& name, std::initializer_list<const char*> any) {
  const std::string words = WordsOf(name);
  return std::any_of(any.begin(), any.end(), [&](const char* word) {
    return words.find(fmt::format(" {} ", word)) != std::string::npos;
  });
}

}  // namespace

std::string TableForm::Place(int64_t line, int64_t place) const {
  const bool named =
      place < std::ssize(schema.names) && !schema.names[place].empty();
  return fmt::format(
      "{}, line {}, column {}{}", options.path, line, place + 1,
      named ? fmt::format(" ({})", QuoteText(schema.names[place])) : "");
}

std::string TableForm::JobName(int64_t place) const {
  const std::string name = schema.NameOf(place);
  const std::string quoted = QuoteText(name);
  const bool is_exact =
      std::count(schema.names.begin(), schema.names.end(), name) == 1 &&
      quoted.size() == name.size() + 2 &&
      name.find_first_of("\"\\") == std::string::npos;
  return is_exact ? quoted : fmt::format("\"{}\"", place + 1);
}

bool NamesIds(const std::string& name) {
  const std::string words = WordsOf(name);
  const auto is = [&](std::string_view other) { return words == other; };
  return words.starts_with(" id ") || words.ends_with(" id ") ||
         words.ends_with("uuid ") || words.ends_with(" guid ") || is(" idx ") ||
         is(" rowid ") || is(" row number ") || is(" rownames ") ||
         is(" unnamed  0 ") || is(" full name ") || is(" first name ") ||
         is(" last name ") || is(" surname ");
}

bool NamesCodes(const std::string& name) {
  const std::string words = WordsOf(name);
  return NamesIds(name) || words.ends_with(" zip ") ||
         words.ends_with(" zip code ") || words.ends_with(" postal code ") ||
         HasWord(name, {"zipcode", "postcode", "plz"});
}

bool NamesPeople(const std::string& name) {
  return WordsOf(name) == " id " ||
         HasWord(name, {"user", "customer", "client", "patient", "subject",
                        "participant", "person", "member", "employee",
                        "student", "account", "session", "name", "surname"});
}

bool NamesTimes(const std::string& name) {
  return HasWord(name, {"t", "time", "timestamp", "timestep", "datetime",
                        "date", "year", "years", "month", "months", "week",
                        "weeks", "day", "days", "hour", "hours", "step"});
}

bool NamesTotals(const std::string& cell) {
  constexpr auto kWords = std::to_array<std::string_view>(
      {"total", "totals", "subtotal", "total general", "total général",
       "grand total", "sum", "summe", "gesamt", "gesamtergebnis", "totale",
       "totaal", "somme", "suma", "итого", "合计", "合計"});
  const std::string word = NormalText(cell.substr(0, cell.find(':')), true);
  return std::count(kWords.begin(), kWords.end(), word) > 0;
}

}  // namespace singa
