#include "data/dataset/table_schema.h"

#include <algorithm>

namespace singa {

int64_t ColumnEncoding::DenseWidth() const {
  if (type == ColumnType::kCategory) return embedding > 0 ? 0 : codes();
  return std::max<int64_t>(std::ssize(knots), 1) + 2 * std::ssize(periods) +
         (flagged ? 1 : 0);
}

std::vector<std::string> TableSchema::NamesOf(
    const std::vector<int64_t>& places) const {
  std::vector<std::string> chosen;
  if (names.empty()) return chosen;
  chosen.reserve(places.size());
  for (const int64_t place : places) chosen.push_back(names[place]);
  return chosen;
}

std::string TableSchema::NameOf(int64_t place) const {
  return names.empty() || names[place].empty()
             ? "column" + std::to_string(place + 1)
             : names[place];
}

bool TableSchema::KeepsWidth() const {
  return std::all_of(encodings.begin(), encodings.end(), [](const auto& own) {
    return own.type == ColumnType::kNumber && own.DenseWidth() == 1;
  });
}

bool TableSchema::KeepsValues() const {
  return KeepsWidth() &&
         std::all_of(encodings.begin(), encodings.end(), [](const auto& own) {
           return own.center == 0 && own.scale == 1;
         });
}

int64_t TableSchema::Width() const {
  if (encodings.empty()) return std::ssize(features);
  int64_t width = 0;
  for (const ColumnEncoding& encoding : encodings)
    width += encoding.embedding > 0 ? 1 : encoding.DenseWidth();
  return width;
}

}  // namespace singa
