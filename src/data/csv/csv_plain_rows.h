// The fast path for the rows that most files consist of.

#ifndef SINGA_DATA_CSV_CSV_PLAIN_ROWS_H_
#define SINGA_DATA_CSV_CSV_PLAIN_ROWS_H_

#include <array>
#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "data/csv/csv_splitter.h"

namespace singa {

// Reads numbers where they lie, in one pass. Unusual or wrong rows are left to
// CsvSplitter, and unusual cells to CellValue. All give the same values.
class PlainRows {
 public:
  static constexpr size_t kPadding = 8;
  // Special slots. Any other is the index of a number.
  static constexpr int32_t kText = -1;
  static constexpr int32_t kSkipped = -2;

  struct Text {
    int64_t place;
    std::string_view text;
  };

  // `slots` says what becomes of each column.
  PlainRows(std::string_view separators, std::vector<int32_t> slots);

  // Takes the first row off `text`, which kPadding zero bytes must follow. Sets
  // `numbers`, whose decimal `mark` is 0 if it is unknown, and lists any other
  // cell in `texts`. Or returns false and leaves `text` alone.
  bool Take(CsvText& text, char mark, std::span<double> numbers,
            std::vector<Text>& texts) const;

 private:
  enum Trait : uint8_t { kSeparator = 1, kEndsPlainCell = 2, kEndsQuoted = 4 };

  [[nodiscard]] bool Is(Trait trait, char letter) const {
    return (traits_[static_cast<unsigned char>(letter)] & trait) != 0;
  }

  std::vector<int32_t> slots_;
  std::array<uint8_t, 256> traits_{};  // By byte. A space is no kSeparator.
  char separator_;                     // 0 if there are several.
  bool spaces_separate_;
};

}  // namespace singa

#endif  // SINGA_DATA_CSV_CSV_PLAIN_ROWS_H_
