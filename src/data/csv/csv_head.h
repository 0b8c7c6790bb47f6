// Detects from the first rows of a CSV file what divides its cells, and where a
// title and a header end and its samples begin.

#ifndef SINGA_DATA_CSV_CSV_HEAD_H_
#define SINGA_DATA_CSV_CSV_HEAD_H_

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "data/csv/csv_splitter.h"
#include "data/dataset/data_set.h"

namespace singa {

struct CsvHead {
  // `text` is whole rows from the start of the file. Throws InputError if it
  // has no sample, or if its first row could be a header as well as a sample.
  static CsvHead Of(std::string_view text, const ReadOptions& options);

  // Whether the first cells of the samples are numbers that count up.
  [[nodiscard]] bool CountsUp() const;

  std::string separators;
  std::optional<CsvRow> header;
  std::string header_line;      // As it stands in the file.
  std::vector<CsvRow> samples;  // The first rows; at least one.
  CsvText body;                 // The text after any titles and header.
};

// Whether a header calls a column "label", "class" or "target", in any case.
bool NamesLabels(const std::string& heading);

}  // namespace singa

#endif  // SINGA_DATA_CSV_CSV_HEAD_H_
