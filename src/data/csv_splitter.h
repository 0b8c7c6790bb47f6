// Cuts CSV text into cells and lines, with libcsv.

#ifndef SINGA_DATA_CSV_SPLITTER_H_
#define SINGA_DATA_CSV_SPLITTER_H_

#include <csv.h>

#include <cstdint>
#include <exception>
#include <span>
#include <string>
#include <string_view>

#include "base/error.h"

namespace singa {

class CsvSplitter {
 public:
  // Either call may throw; the exception leaves through Add or Finish.
  class Receiver {
   public:
    virtual ~Receiver() = default;
    // Without its quotes and the blanks around it; may be empty.
    virtual void OnCell(std::string_view text) = 0;
    // Also for an empty line. Returns whether to go on.
    virtual bool OnLineEnd() = 0;
  };

  // Each character of `separators` ends a cell, except that spaces next to
  // another separator are part of it.
  CsvSplitter(std::string path, std::string separators, Receiver& receiver);
  CsvSplitter(const CsvSplitter&) = delete;
  CsvSplitter& operator=(const CsvSplitter&) = delete;
  ~CsvSplitter() { csv_free(&parser_); }

  // Takes the next piece of text, which it may overwrite. Returns whether the
  // receiver wants more. Throws InputError.
  bool Add(std::span<char> text);
  void Finish();

  // Where the splitter is, from 1.
  [[nodiscard]] int64_t line() const { return line_; }
  [[nodiscard]] int64_t column() const { return column_; }

  // The error "PATH, line LINE, column COLUMN: problem".
  [[nodiscard]] InputError Error(int64_t column,
                                 std::string_view problem) const;

 private:
  // What the last character was, as far as UnifySeparators cares.
  enum class After { kCellStart, kText, kSpace };

  std::span<char> UnifySeparators(std::span<char> text);
  // Runs `action` for libcsv, through which no exception may pass.
  void Guard(const auto& action);
  void EndLine(int terminator);
  void CheckProgress(bool parsed);

  static void CellCallback(void* text, size_t size, void* self);
  static void LineCallback(int terminator, void* self);

  std::string path_;
  std::string separators_;
  Receiver& receiver_;
  csv_parser parser_{};
  After after_ = After::kCellStart;
  int64_t line_ = 1;
  int64_t column_ = 1;
  bool after_return_ = false;
  bool stopped_ = false;
  std::exception_ptr failure_;
};

}  // namespace singa

#endif  // SINGA_DATA_CSV_SPLITTER_H_
