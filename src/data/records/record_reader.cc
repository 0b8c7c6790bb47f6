#include "data/records/record_reader.h"

#include <fmt/format.h>

#include <algorithm>
#include <optional>
#include <utility>

#include "base/error.h"
#include "data/dataset/class_file.h"
#include "data/records/kvfile.h"
#include "data/records/lmdb_file.h"
#include "data/records/record_index.h"
#include "proto/common.pb.h"

namespace singa {
namespace {

bool Parse(const KvEntry& entry, google::protobuf::Message& message) {
  return message.ParseFromArray(entry.value.data(),
                                static_cast<int>(entry.value.size()));
}

bool HasValues(const RecordProto& record) {
  return !record.data().empty() || !record.pixel().empty();
}

std::optional<int32_t> LabelOf(const auto& record) {
  return record.has_label() ? std::optional(record.label()) : std::nullopt;
}

InputError RecordError(std::string_view path, const KvEntry& entry,
                       std::string_view problem) {
  return InputError{
      fmt::format("{}, record {}: {}", path, entry.number, problem)};
}

// The record's shape; empty unless it covers all the values, as many writers
// omit it.
Shape StatedShape(const RecordProto& record, const RecordValues& values) {
  const Shape shape(record.shape().begin(), record.shape().end());
  const bool whole = CountValues(shape) == values.count() &&
                     std::all_of(shape.begin(), shape.end(),
                                 [](int64_t size) { return size > 0; });
  return whole ? shape : Shape();
}

// The error for an entry that is not the message `expected`.
InputError WrongMessage(std::string_view path, const KvEntry& entry,
                        std::string_view expected) {
  std::string_view remedy = "write the file again";
  Record wrapped;
  RecordProto bare;
  if (Parse(entry, wrapped) && HasValues(wrapped.image())) {
    remedy = "they are a Record, which needs type: kShardData";
  } else if (Parse(entry, bare) && HasValues(bare)) {
    remedy = "they are a RecordProto, which needs type: kRecordInput";
  }
  return RecordError(path, entry,
                     fmt::format("its {} bytes are not {}; {}",
                                 entry.value.size(), expected, remedy));
}

// Indexes records that state their own shape, which the first one fixes.
class ImageIndex {
 public:
  ImageIndex(const std::string& path, int64_t memory_limit)
      : path_(path), index_(path, memory_limit) {}

  // `shape` is empty if the record states none.
  void Add(const KvEntry& entry, Shape shape, const RecordValues& values,
           std::optional<int32_t> label) {
    constexpr size_t kRank = 3;
    if (shape.empty()) shape = {values.count()};
    if (shape.size() > kRank ||
        *std::min_element(shape.begin(), shape.end()) < 1 ||
        CountValues(shape) != values.count()) {
      throw RecordError(
          path_, entry,
          fmt::format("its shape, {}, is not the channels, height and width of "
                      "its {} values; write the record again",
                      ShapeText(shape), values.count()));
    }
    shape.insert(shape.begin(), kRank - shape.size(), 1);
    if (shape_.empty()) shape_ = shape;
    if (shape != shape_) {
      throw RecordError(
          path_, entry,
          fmt::format("its shape is {}, but that of record 1 is {}; write the "
                      "images again, resized to one shape",
                      ShapeText(shape), ShapeText(shape_)));
    }
    index_.Add(entry, values, label);
  }

  std::unique_ptr<DataSet> Finish(ByteStore contents) && {
    return std::move(index_).Finish(shape_, std::move(contents));
  }

 private:
  std::string path_;
  Shape shape_;
  RecordIndex index_;
};

}  // namespace

std::unique_ptr<DataSet> ReadKvfileRecords(const ReadOptions& options) {
  const std::string path = KvfilePath(options.path);
  Shape shape = options.shape;
  RecordIndex index(path, options.memory_limit);
  RecordProto record;
  ByteStore contents = ScanKvfile(path, options, [&](const KvEntry& entry) {
    if (!Parse(entry, record) || !HasValues(record))
      throw WrongMessage(path, entry, "a RecordProto with `pixel` or `data`");
    const RecordValues values = record.data().empty()
                                    ? RecordValues::OfBytes(record.pixel())
                                    : RecordValues::OfFloats(record.data());
    if (shape.empty() && entry.number == 1) shape = StatedShape(record, values);
    if (values.count() != CountValues(shape)) {
      throw RecordError(path, entry,
                        "it has " + ShapeMismatchText(values.count(), shape));
    }
    index.Add(entry, values, LabelOf(record));
  });
  if (options.has_label && !options.skips_labels &&
      options.label_kind != LabelKind::kClassNumber) {
    index.NameClasses(ReadClassFile(path));
  }
  return std::move(index).Finish(shape.empty() ? Shape{1} : shape,
                                 std::move(contents));
}

std::unique_ptr<DataSet> ReadShard(const ReadOptions& options) {
  const std::string path = KvfilePath(options.path);
  ImageIndex index(path, options.memory_limit);
  Record record;
  ByteStore contents = ScanKvfile(path, options, [&](const KvEntry& entry) {
    if (!Parse(entry, record) || !HasValues(record.image())) {
      throw WrongMessage(path, entry,
                         "a Record whose `image` has `pixel` or `data`");
    }
    const RecordProto& image = record.image();
    // Unlike in kRecordInput, `pixel` wins.
    index.Add(entry, Shape(image.shape().begin(), image.shape().end()),
              image.pixel().empty() ? RecordValues::OfFloats(image.data())
                                    : RecordValues::OfBytes(image.pixel()),
              LabelOf(image));
  });
  return std::move(index).Finish(std::move(contents));
}

std::unique_ptr<DataSet> ReadLmdb(const ReadOptions& options) {
  const std::string path = LmdbPath(options.path);
  ImageIndex index(path, options.memory_limit);
  CaffeDatum datum;
  const auto add = [&](const KvEntry& entry) {
    if (!Parse(entry, datum) ||
        (datum.data().empty() && datum.float_data().empty())) {
      throw RecordError(
          path, entry,
          fmt::format("its {} bytes are not a Caffe Datum with `data` or "
                      "`float_data`; write the database again as Caffe's "
                      "convert_imageset does",
                      entry.value.size()));
    }
    if (datum.encoded()) {
      throw RecordError(path, entry,
                        "it is an encoded image, such as a JPEG, but only "
                        "pixels can be read; write the database again without "
                        "convert_imageset's -encoded");
    }
    Shape shape{datum.channels(), datum.height(), datum.width()};
    if (shape == Shape{0, 0, 0}) shape.clear();
    index.Add(entry, std::move(shape),
              datum.data().empty() ? RecordValues::OfFloats(datum.float_data())
                                   : RecordValues::OfBytes(datum.data()),
              LabelOf(datum));
  };
  ByteStore contents = ScanLmdb(path, options.memory_limit, add);
  return std::move(index).Finish(std::move(contents));
}

}  // namespace singa
