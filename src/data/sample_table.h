// A data set whose samples lie at equal distances in a ByteStore.

#ifndef SINGA_DATA_SAMPLE_TABLE_H_
#define SINGA_DATA_SAMPLE_TABLE_H_

#include <cstdint>
#include <memory>
#include <string_view>

#include "data/byte_store.h"
#include "data/data_set.h"

namespace singa {

struct TableLayout {
  Element type = Element::kUint8;
  int64_t samples = 0;
  Shape shape;
  // In bytes: where the first sample's values start, and the step to the next.
  int64_t offset = 0;
  int64_t stride = 0;
};

// Collects a file's labels, which may be none.
struct LabelColumn {
  explicit LabelColumn(int64_t memory_limit) : store(memory_limit) {}

  // `number` is that of the record or line, from 1.
  void Add(int32_t label, int64_t number) {
    store.AppendValue(label);
    tracker.Add(label, number);
  }

  ByteStore store;
  LabelTracker tracker;
};

// `values` must be finished. `label_path` and `unit` describe a label's place,
// as for LabelTracker::Range.
std::unique_ptr<DataSet> MakeSampleTable(const TableLayout& layout,
                                         ByteStore values, LabelColumn labels,
                                         std::string_view label_path,
                                         std::string_view unit);

}  // namespace singa

#endif  // SINGA_DATA_SAMPLE_TABLE_H_
