// Each RecordProto is parsed once, when the file is opened. An index then
// points at its values, which are read later without protobuf.

#include <fmt/format.h>

#include <cstring>
#include <utility>

#include "base/error.h"
#include "data/kvfile.h"
#include "data/readers.h"
#include "proto/common.pb.h"

namespace singa {
namespace {

struct IndexEntry {
  int64_t offset = 0;  // Of the values.
  int32_t label = 0;
  Element type = Element::kUint8;
  // Protobuf writes the values last and in one piece, and there they stay. If
  // another writer did not, they are copied, and `offset` is in the copies.
  bool copied = false;
  uint16_t padding = 0;  // No byte that is written to disk is left undefined.
};

class RecordSet : public DataSet {
 public:
  RecordSet(DataSummary description, ByteStore contents, ByteStore copies,
            ByteStore index)
      : DataSet(std::move(description)),
        values_(CountValues(summary().shape)),
        contents_(std::move(contents)),
        copies_(std::move(copies)),
        index_(std::move(index)) {}

  Sample Get(int64_t index, std::vector<std::byte>& scratch) const override {
    const auto entry = index_.ValueAt<IndexEntry>(index);
    const ByteStore& store = entry.copied ? copies_ : contents_;
    const int64_t bytes = values_ * ElementBytes(entry.type);
    return {.type = entry.type,
            .values = store.View(entry.offset, bytes, scratch).data(),
            .label = entry.label};
  }

 private:
  int64_t values_;
  ByteStore contents_;
  ByteStore copies_;
  ByteStore index_;
};

bool EndsWith(std::span<const std::byte> whole,
              std::span<const std::byte> end) {
  return whole.size() >= end.size() &&
         std::memcmp(whole.last(end.size()).data(), end.data(), end.size()) ==
             0;
}

class RecordIndexer {
 public:
  RecordIndexer(std::string_view path, const ReadOptions& options)
      : path_(path),
        shape_(options.shape),
        copies_(options.memory_limit),
        index_(options.memory_limit) {}

  void Add(const KvEntry& entry) {
    Parse(entry);
    const bool floats = !record_.data().empty();
    const Element type = floats ? Element::kFloat : Element::kUint8;
    const std::span<const std::byte> values =
        floats ? std::as_bytes(
                     std::span(record_.data().data(), record_.data().size()))
               : std::as_bytes(std::span(record_.pixel()));
    const int64_t count = std::ssize(values) / ElementBytes(type);
    if (count != CountValues(shape_)) {
      throw InputError(fmt::format("{}, record {}: it has {}", path_,
                                   entry.number,
                                   ShapeMismatchText(count, shape_)));
    }
    CheckFinite(type, values, path_, entry.number);
    if (record_.has_label()) labels_.Add(record_.label(), entry.number);

    const bool copied = !EndsWith(entry.value, values);
    const int64_t in_place =
        entry.offset + std::ssize(entry.value) - std::ssize(values);
    index_.AppendValue(IndexEntry{.offset = copied ? copies_.size() : in_place,
                                  .label = record_.label(),
                                  .type = type,
                                  .copied = copied});
    if (copied) copies_.Append(values);
    samples_ = entry.number;
  }

  std::unique_ptr<DataSet> Finish(ByteStore contents) {
    copies_.Finish();
    index_.Finish();
    DataSummary summary{.samples = samples_,
                        .shape = shape_.empty() ? Shape{1} : shape_,
                        .labels = labels_.Range(path_, "record")};
    for (const ByteStore* store : {&contents, &copies_, &index_}) {
      summary.memory_bytes += store->memory_bytes();
      summary.in_memory = summary.in_memory && store->in_memory();
    }
    return std::make_unique<RecordSet>(std::move(summary), std::move(contents),
                                       std::move(copies_), std::move(index_));
  }

 private:
  void Parse(const KvEntry& entry) {
    if (!record_.ParseFromArray(entry.value.data(),
                                static_cast<int>(entry.value.size())) ||
        (record_.data().empty() && record_.pixel().empty())) {
      throw InputError(fmt::format(
          "{}, record {}: its {} bytes are not a RecordProto with `pixel` or "
          "`data`; write the file again",
          path_, entry.number, entry.value.size()));
    }
  }

  std::string_view path_;
  Shape shape_;
  RecordProto record_;
  LabelTracker labels_;
  ByteStore copies_;
  ByteStore index_;
  int64_t samples_ = 0;
};

}  // namespace

std::unique_ptr<DataSet> ReadKvfileRecords(const ReadOptions& options) {
  const std::string path = KvfilePath(options.path);
  RecordIndexer indexer(path, options);
  return indexer.Finish(ScanKvfile(
      path, options, [&](const KvEntry& entry) { indexer.Add(entry); }));
}

}  // namespace singa
