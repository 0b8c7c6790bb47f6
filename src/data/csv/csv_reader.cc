// The first rows suggest how to read each column. The file is then parsed once,
// or again if later rows prove that wrong.

#include "data/csv/csv_reader.h"

#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include <utility>

#include "base/error.h"
#include "data/csv/csv_blocks.h"
#include "data/csv/csv_columns.h"
#include "data/csv/csv_table.h"
#include "data/dataset/cell.h"
#include "data/records/kvfile.h"
#include "data/schema/cell_faults.h"
#include "data/schema/infer_schema.h"

namespace singa {
namespace {

// A Scan gives each block of the text in turn to a function, until that returns
// false.
using Scan = std::function<void(const std::function<bool(std::string)>&)>;

// Reads enough of a file to hold a title, a header and samples, however long
// they are.
std::string ReadStart(const Scan& scan) {
  constexpr int kLeastLines = 8;
  std::string text;
  int64_t lines = 0;
  scan([&](const std::string& block) {
    lines += std::max<int64_t>(1, std::count(block.begin(), block.end(), '\n'));
    text += block;
    return lines < kLeastLines && text.size() <= kMaxRowBytes;
  });
  return text;
}

// Takes the last row off `block` if its only word is such as "Total", and is no
// cell of another row. Returns that word, or "".
std::string CutTotals(std::string& block, const TableForm& form) {
  const std::string bounds = "\r\n\"" + form.separators;
  const size_t start =
      block.find_last_of("\r\n", block.find_last_not_of(bounds + ' '));
  if (start == std::string::npos ||
      std::count(block.begin() + start, block.end(), '"') % 2 != 0)
    return "";
  CsvText text{std::string_view{block}.substr(start + 1)};
  CsvRow row;
  try {
    CsvSplitter(form.options.path, form.separators).Take(text, row);
  } catch (const InputError&) {
    return "";  // The row's own turn gives the error its line.
  }
  std::erase_if(row.cells, [](const std::string& cell) {
    return IsCsvMissing(cell) || DecimalMarkOf(cell) != 0;
  });
  if (row.cells.size() != 1 || !NamesTotals(row.cells[0])) return "";
  const std::string& word = row.cells[0];
  for (size_t at = block.find(word); at < start;
       at = block.find(word, at + 1)) {
    if (bounds.find(block[at + word.size()]) != std::string::npos) return "";
  }
  block.resize(start + 1);
  return word;
}

// A fault in the rows so far comes before one in the rest of the file.
void AddAll(const Scan& scan, size_t skipped, const TableForm& form,
            CsvTable& table) {
  std::string last;
  try {
    scan([&](std::string block) {
      const size_t own = std::min(skipped, block.size());
      skipped -= own;
      table.Add(std::exchange(last, {}));
      last = std::move(block.erase(0, own));
      return true;
    });
  } catch (const InputError&) {
    table.Add(std::move(last));
    table.Flush();
    throw;
  }
  // Each row of the input for prediction gets its own.
  const std::string totals =
      form.options.names_samples ? "" : CutTotals(last, form);
  table.Add(std::move(last));
  if (totals.empty()) return;
  table.Flush().warnings.push_back(
      fmt::format("{}: the last row, {}, is left out as a sum of the others.",
                  form.options.path, QuoteText(totals)));
}

std::unique_ptr<DataSet> ReadTable(const Scan& scan,
                                   const ReadOptions& options) {
  const std::string start = ReadStart(scan);
  const CsvHead head = CsvHead::Of(start, options);
  TableForm form = ChooseColumns(head, options);
  // Each change of a type leads to at most one more.
  constexpr int kMostPasses = 8;
  for (int pass = 0; pass < kMostPasses; ++pass) {
    const bool is_trial = pass == 0;
    CsvTable table(form);
    if (is_trial || options.first_only) {
      table.Add(std::string(head.body.rest));
    } else {
      AddAll(scan, start.size() - head.body.rest.size(), form, table);
    }
    CellSurvey& survey = table.Flush();
    if (InferTypes(survey, form) || is_trial) continue;
    CheckCells(form, survey);
    CellSurvey found = std::move(survey);
    std::unique_ptr<DataSet> cells = std::move(table).Finish();
    return InferRoles(std::move(cells), std::move(found), form);
  }
  throw InputError(
      fmt::format("{} changed while it was being read; leave it alone, or give "
                  "the job a copy",
                  options.path));
}

}  // namespace

std::unique_ptr<DataSet> ReadCsv(const ReadOptions& options) {
  const auto scan = [&](const auto& take) {
    CsvBlocks blocks(options.path, options.table.encoding);
    std::string block = blocks.Next();
    while (!block.empty() && take(std::move(block))) block = blocks.Next();
  };
  return ReadTable(scan, options);
}

std::unique_ptr<DataSet> ReadKvfileCsv(const ReadOptions& options) {
  constexpr size_t kKvfileBlockBytes = size_t{1} << 20;
  ReadOptions own = options;
  own.path = KvfilePath(options.path);
  own.table.has_header = options.table.has_header.value_or(false);
  const auto scan = [&](const auto& take) {
    std::string block;
    bool wanted = true;
    ScanKvfile(own.path, own, [&](const KvEntry& entry) {
      if (!wanted) return;
      block.append(reinterpret_cast<const char*>(entry.value.data()),
                   entry.value.size());
      if (!block.ends_with('\n')) block += '\n';
      if (block.size() >= kKvfileBlockBytes)
        wanted = take(std::exchange(block, {}));
    });
    if (wanted) take(std::move(block));
  };
  return ReadTable(scan, own);
}

}  // namespace singa
