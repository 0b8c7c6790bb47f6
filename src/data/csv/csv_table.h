// Collects the samples of a CSV file, whose blocks it parses in parallel.

#ifndef SINGA_DATA_CSV_CSV_TABLE_H_
#define SINGA_DATA_CSV_CSV_TABLE_H_

#include <deque>
#include <future>
#include <memory>
#include <string>
#include <vector>

#include "data/csv/csv_rows.h"
#include "data/dataset/sample_table.h"
#include "data/table/encoded_table.h"

namespace singa {

// Blocks are stored in their order, so neither the samples nor the first error
// depend on the threads. Every call may throw InputError.
class CsvTable {
 public:
  static constexpr size_t kMaxClasses = 100'000;
  static constexpr size_t kMaxTexts = 20'000'000;

  explicit CsvTable(TableForm form);

  // Takes the next whole rows.
  void Add(std::string block);
  // Waits for the blocks added so far, and stores their samples.
  CellSurvey& Flush();
  // The cells of all features, with the form's schema. There must be a sample.
  std::unique_ptr<DataSet> Finish() &&;

 private:
  struct Block {
    std::string padded;
    std::string_view text;
    // Declared last, so that its thread ends before the text does.
    std::future<CsvSamples> samples;
  };

  void TakeOldest();
  void AddTexts(CsvSamples& samples, int64_t lines_before);
  void AddLabels(const CsvSamples& samples, int64_t lines_before);

  TableForm form_;
  size_t threads_;
  int64_t line_;  // Where the blocks stored so far end.
  int64_t gap_ = 0;
  CellSurvey survey_;
  std::vector<CategoryIndex> indices_;  // Of each column's texts.
  ByteStore values_;
  LabelColumn labels_;
  // Reused between blocks: fresh memory would cost a quarter of the time.
  CsvSamples spare_;
  std::deque<Block> pending_;
};

}  // namespace singa

#endif  // SINGA_DATA_CSV_CSV_TABLE_H_
