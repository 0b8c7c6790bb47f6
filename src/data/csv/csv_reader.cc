// A sample per row. The text is parsed once, into a table of floats.

#include "data/csv/csv_reader.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "base/error.h"
#include "data/csv/csv_blocks.h"
#include "data/csv/csv_head.h"
#include "data/csv/csv_table.h"
#include "data/records/kvfile.h"

namespace singa {
namespace {

// Reads enough of a file to hold a title, a header and samples, however long
// they are.
std::string ReadStart(CsvBlocks& blocks) {
  constexpr int kLeastLines = 8;
  std::string text;
  for (int64_t lines = 0; lines < kLeastLines && text.size() <= kMaxRowBytes;) {
    const std::string block = blocks.Next();
    if (block.empty()) break;
    lines += std::max<int64_t>(1, std::count(block.begin(), block.end(), '\n'));
    text += block;
  }
  return text;
}

// Creates `table` from `start`, the beginning of the file.
void StartTable(const std::string& start, const ReadOptions& options,
                std::optional<CsvTable>& table) {
  const CsvHead head = CsvHead::Of(start, options);
  table.emplace(CsvForm::Of(head, options)).Add(std::string(head.body.rest));
}

// A fault in the rows so far comes before one in the rest of the file.
std::string NextBlock(CsvBlocks& blocks, CsvTable& table) try {
  return blocks.Next();
} catch (const InputError&) {
  table.Flush();
  throw;
}

}  // namespace

std::unique_ptr<DataSet> ReadCsv(const ReadOptions& options) {
  CsvBlocks blocks(options.path);
  std::optional<CsvTable> started;
  StartTable(ReadStart(blocks), options, started);
  CsvTable& table = started.value();
  while (!options.first_only) {
    std::string block = NextBlock(blocks, table);
    if (block.empty()) break;
    table.Add(std::move(block));
  }
  return std::move(table).Finish();
}

std::unique_ptr<DataSet> ReadKvfileCsv(const ReadOptions& options) {
  constexpr size_t kKvfileBlockBytes = size_t{1} << 20;
  ReadOptions own = options;
  own.path = KvfilePath(options.path);
  own.table.has_header = options.table.has_header.value_or(false);
  std::optional<CsvTable> table;
  std::string block;
  const auto add_block = [&] {
    table ? table->Add(block) : StartTable(block, own, table);
    block.clear();
  };
  ScanKvfile(own.path, own, [&](const KvEntry& entry) {
    const std::string_view line(
        reinterpret_cast<const char*>(entry.value.data()), entry.value.size());
    block += line;
    if (!line.ends_with('\n')) block += '\n';
    if (block.size() >= kKvfileBlockBytes) add_block();
  });
  add_block();
  return std::move(table).value().Finish();
}

}  // namespace singa
