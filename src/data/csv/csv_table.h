// Collects the samples of a CSV file, whose blocks it parses in parallel.

#ifndef SINGA_DATA_CSV_CSV_TABLE_H_
#define SINGA_DATA_CSV_CSV_TABLE_H_

#include <deque>
#include <future>
#include <memory>
#include <optional>
#include <string>
#include <unordered_map>

#include "data/csv/csv_form.h"
#include "data/csv/csv_rows.h"
#include "data/dataset/sample_table.h"

namespace singa {

// A block is parsed speculatively, as if it began the file. If that fails, or
// what came before it turns out to matter, it is parsed again in its turn. So
// neither the samples nor the first error depend on the threads. Every call may
// throw InputError.
class CsvTable {
 public:
  static constexpr int64_t kMaxClasses = 100'000;

  explicit CsvTable(CsvForm form);

  // Takes the next whole rows, from the first sample on.
  void Add(std::string block);
  // Waits for the blocks added so far, and stores their samples.
  void Flush();
  std::unique_ptr<DataSet> Finish() &&;

 private:
  struct Block {
    std::string padded;
    std::string_view text;
    // Declared last, so that its thread ends before the text does.
    std::future<CsvSamples> samples;
  };

  void TakeOldest();
  // The block's speculative parse, or nothing if it must be parsed again.
  std::optional<CsvSamples> SpeculativeResult(Block& block) const;
  void AddLabels(CsvSamples& samples, int64_t lines_before);

  CsvForm form_;
  size_t threads_;
  CsvPosition position_;  // Where the blocks stored so far end.
  std::optional<CsvSamples::Cell> ambiguous_comma_;
  ByteStore values_;
  LabelColumn labels_;
  std::unordered_map<std::string, int32_t> classes_;
  // Reused between blocks: fresh memory would cost a quarter of the time.
  std::vector<float> spare_;
  std::deque<Block> pending_;
};

}  // namespace singa

#endif  // SINGA_DATA_CSV_CSV_TABLE_H_
