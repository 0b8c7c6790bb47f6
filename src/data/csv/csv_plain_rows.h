// The fast path for the rows that most files consist of.

#ifndef SINGA_DATA_CSV_CSV_PLAIN_ROWS_H_
#define SINGA_DATA_CSV_CSV_PLAIN_ROWS_H_

#include <array>
#include <cstdint>
#include <span>
#include <string_view>

#include "data/csv/csv_form.h"
#include "data/csv/csv_splitter.h"

namespace singa {

// Reads numbers where they lie, in one pass. Unusual or wrong rows are left to
// CsvSplitter and the checks of each cell, which also give every error. Both
// paths give the same values for a row.
class PlainRows {
 public:
  static constexpr size_t kPadding = 8;

  // `form` must outlive this object.
  explicit PlainRows(const CsvForm& form);

  // Takes the first row off `text`, which kPadding zero bytes must follow, and
  // sets `numbers` by CsvForm::slots and `label` to the text of any class. Or
  // returns false and leaves `text` alone.
  bool Take(CsvText& text, const DecimalMark& decimal, std::span<float> numbers,
            std::string_view& label) const;

 private:
  enum Trait : uint8_t { kSeparator = 1, kEndsPlainCell = 2, kEndsQuoted = 4 };

  [[nodiscard]] bool Is(Trait trait, char letter) const {
    return (traits_[static_cast<unsigned char>(letter)] & trait) != 0;
  }

  const CsvForm& form_;
  std::array<uint8_t, 256> traits_{};  // By byte. A space is no kSeparator.
  bool spaces_separate_;
};

}  // namespace singa

#endif  // SINGA_DATA_CSV_CSV_PLAIN_ROWS_H_
