// A data set whose samples lie at equal distances in a ByteStore.

#ifndef SINGA_DATA_DATASET_SAMPLE_TABLE_H_
#define SINGA_DATA_DATASET_SAMPLE_TABLE_H_

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "data/dataset/data_set.h"
#include "data/io/byte_store.h"

namespace singa {

struct TableLayout {
  Element type = Element::kUint8;
  int64_t samples = 0;
  Shape shape;
  // In bytes: where the first sample's values start, and the step to the next.
  int64_t offset = 0;
  int64_t stride = 0;
  DataNotes notes{};
};

// Collects a file's labels, or else its targets, or neither.
struct LabelColumn {
  explicit LabelColumn(int64_t memory_limit) : store(memory_limit) {}

  // `number` is that of the record or line, from 1.
  void Add(int32_t label, int64_t number) {
    store.AppendValue(label);
    tracker.Add(label, number);
  }
  // Adds a label by class name. place() describes this sample, if it is the
  // first of its class.
  void AddNamed(const std::string& name, int64_t number, const auto& place) {
    const auto [entry, is_new] =
        labels_by_name.try_emplace(name, classes.size());
    if (is_new) classes.push_back({name, place()});
    Add(entry->second, number);
  }
  // Adds the targets of one or more samples, `targets` for each.
  void AddTargets(std::span<const float> values) {
    store.Append(std::as_bytes(values));
  }

  ByteStore store;
  LabelTracker tracker;
  std::unordered_map<std::string, int32_t> labels_by_name;
  // The reader sets `classes` and `targets`, which are as in DataSummary.
  std::vector<NamedClass> classes;
  int64_t targets = 0;
};

// `values` must be finished. `label_path` and `unit` describe a label's place,
// as for LabelTracker::Range.
std::unique_ptr<DataSet> MakeSampleTable(const TableLayout& layout,
                                         ByteStore values, LabelColumn labels,
                                         std::string_view label_path,
                                         std::string_view unit);

}  // namespace singa

#endif  // SINGA_DATA_DATASET_SAMPLE_TABLE_H_
