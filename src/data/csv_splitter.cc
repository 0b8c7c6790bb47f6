#include "data/csv_splitter.h"

#include <fmt/format.h>

#include <new>
#include <utility>

namespace singa {
namespace {

// Keeps an unclosed quote from drawing the rest of a file into memory.
constexpr size_t kMaxCellBytes = size_t{1} << 20;

}  // namespace

CsvSplitter::CsvSplitter(std::string path, std::string separators,
                         Receiver& receiver)
    : path_(std::move(path)),
      separators_(std::move(separators)),
      receiver_(receiver) {
  csv_init(&parser_, CSV_STRICT | CSV_STRICT_FINI | CSV_REPALL_NL);
  csv_set_delim(&parser_, separators_.front());
}

bool CsvSplitter::Add(std::span<char> text) {
  if (separators_.size() > 1 || separators_ == " ")
    text = UnifySeparators(text);
  CheckProgress(csv_parse(&parser_, text.data(), text.size(), CellCallback,
                          LineCallback, this) == text.size());
  return !stopped_;
}

void CsvSplitter::Finish() {
  if (!stopped_)
    CheckProgress(csv_fini(&parser_, CellCallback, LineCallback, this) == 0);
}

InputError CsvSplitter::Error(int64_t column, std::string_view problem) const {
  return InputError{
      fmt::format("{}, line {}, column {}: {}", path_, line_, column, problem)};
}

// libcsv knows one separator, so the others are rewritten as that one.
std::span<char> CsvSplitter::UnifySeparators(std::span<char> text) {
  size_t kept = 0;
  for (const char letter : text) {
    if (separators_.find(letter) == std::string::npos) {
      text[kept++] = letter;
      after_ =
          letter == '\n' || letter == '\r' ? After::kCellStart : After::kText;
    } else if (letter != ' ') {
      if (after_ != After::kSpace) text[kept++] = separators_.front();
      after_ = After::kCellStart;
    } else if (after_ == After::kText) {
      text[kept++] = separators_.front();
      after_ = After::kSpace;
    }
  }
  return text.first(kept);
}

void CsvSplitter::Guard(const auto& action) {
  if (stopped_) return;
  try {
    action();
  } catch (...) {
    failure_ = std::current_exception();
    stopped_ = true;
  }
}

void CsvSplitter::EndLine(int terminator) {
  const bool second_half = after_return_ && terminator == '\n' && column_ == 1;
  after_return_ = terminator == '\r';
  if (second_half) return;
  stopped_ = !receiver_.OnLineEnd();
  ++line_;
  column_ = 1;
}

void CsvSplitter::CheckProgress(bool parsed) {
  if (failure_) std::rethrow_exception(failure_);
  if (stopped_) return;
  if (csv_error(&parser_) == CSV_ENOMEM) throw std::bad_alloc();
  if (!parsed) {
    throw Error(column_,
                "a quote (\") is unclosed or in the middle of the cell; remove "
                "it, or check that `separator` is the one in the file");
  }
  if (csv_get_buffer_size(&parser_) > kMaxCellBytes) {
    throw Error(column_,
                "the cell goes on for more than 1 MiB; look for an unclosed "
                "quote, and check that `separator` is the one in the file");
  }
}

void CsvSplitter::CellCallback(void* text, size_t size, void* self) {
  auto& splitter = *static_cast<CsvSplitter*>(self);
  splitter.Guard([&] {
    // libcsv keeps the blanks that are inside quotes.
    std::string_view cell(static_cast<const char*>(text), size);
    while (cell.starts_with(' ')) cell.remove_prefix(1);
    while (cell.ends_with(' ')) cell.remove_suffix(1);
    splitter.receiver_.OnCell(cell);
    ++splitter.column_;
  });
}

void CsvSplitter::LineCallback(int terminator, void* self) {
  auto& splitter = *static_cast<CsvSplitter*>(self);
  splitter.Guard([&] { splitter.EndLine(terminator); });
}

}  // namespace singa
