// An IDX file is two zero bytes, the element type, the rank, a 32-bit size per
// dimension, and then the values, row-major. Everything is big-endian.

#include <fmt/format.h>

#include <utility>

#include "base/error.h"
#include "data/arrays/array_readers.h"
#include "data/dataset/sample_table.h"
#include "data/io/file_kind.h"

namespace singa {
namespace {

Element ElementOfCode(char code) {
  switch (code) {
    case 0x08:
      return Element::kUint8;
    case 0x09:
      return Element::kInt8;
    case 0x0b:
      return Element::kBigInt16;
    case 0x0c:
      return Element::kBigInt32;
    case 0x0d:
      return Element::kBigFloat;
    default:  // 0x0e: GuessFileKind admits no other.
      return Element::kBigDouble;
  }
}

TableLayout ReadHeader(const ByteStream& stream) {
  const std::string_view head = stream.head();
  if (GuessFileKind(head) != FileKind::kIdx)
    throw WrongFormat(stream.path(), head, "an IDX file");
  const int64_t rank = static_cast<unsigned char>(head[3]);
  const int64_t header_bytes = 4 + 4 * rank;
  if (std::ssize(head) < header_bytes) {
    throw InputError(fmt::format(
        "{} is cut off after {} of its header's {} bytes; download or write "
        "it again",
        stream.path(), head.size(), header_bytes));
  }
  Shape sizes(rank);
  for (int64_t i = 0; i < 4 * rank; ++i)
    sizes[i / 4] = sizes[i / 4] * 256 + static_cast<unsigned char>(head[4 + i]);

  const Shape shape =
      rank == 1 ? Shape{1} : Shape(sizes.begin() + 1, sizes.end());
  const int64_t values = CountValues(shape);
  constexpr int64_t kMaxFileValues = int64_t{1} << 56;  // Offsets fit int64_t.
  if (sizes[0] == 0 || values == 0 || values > kMaxTensorValues ||
      CountValues(sizes) > kMaxFileValues) {
    throw InputError(fmt::format(
        "{}: the header gives the sizes {}, but a data file needs at least "
        "one record, of 1 to {} values; write it again, with big-endian sizes",
        stream.path(), ShapeText(sizes), kMaxTensorValues));
  }
  const Element type = ElementOfCode(head[2]);
  return {.type = type,
          .samples = sizes[0],
          .shape = shape,
          .offset = header_bytes,
          .stride = values * ElementBytes(type)};
}

ByteStore LoadArray(ByteStream& stream, const TableLayout& layout,
                    int64_t memory_limit) {
  const std::string path = stream.path();
  const int64_t size = layout.offset + layout.samples * layout.stride;
  ByteStore store = ByteStore::Load(stream, memory_limit, size);
  if (store.size() < size) {
    throw InputError(fmt::format(
        "{}, record {}: the file is cut off, with {} bytes where the header's "
        "{} records need {}; download or write it again",
        path, (store.size() - layout.offset) / layout.stride + 1, store.size(),
        layout.samples, size));
  }
  if (store.size() > size) {
    throw InputError(fmt::format(
        "{}: more data follows the {} records that the header gives; correct "
        "the header, or give each array its own file and `path`",
        path, layout.samples));
  }
  return store;
}

LabelColumn ReadIdxLabels(const ReadOptions& options, const TableLayout& data) {
  LabelColumn labels(options.memory_limit);
  const std::string& path = options.label_path;
  if (path.empty()) return labels;
  ByteStream stream(path);
  const TableLayout layout = ReadHeader(stream);
  if (CountValues(layout.shape) != 1) {
    throw InputError(fmt::format(
        "{} has records of shape {}, but `label_path` needs one label per "
        "record; {}",
        path, ShapeText(layout.shape),
        CountValues(data.shape) == 1 ? "swap `path` and `label_path`"
                                     : "name the file of class numbers"));
  }
  if (layout.samples != data.samples) {
    throw InputError(fmt::format(
        "{} has {} labels, but {} has {} records; give the `label_path` that "
        "belongs to this `path`",
        path, layout.samples, options.path, data.samples));
  }
  const ByteStore store = LoadArray(stream, layout, options.memory_limit);
  ByteScanner scanner(store);
  for (int64_t i = 0; i < layout.samples; ++i) {
    const double value = DecodeValue(
        layout.type,
        scanner.View(layout.offset + i * layout.stride, layout.stride).data());
    const std::optional<int32_t> label = AsLabel(value);
    if (!label) {
      throw InputError(fmt::format(
          "{}, record {}: the label is {}; labels are whole numbers from 0",
          path, i + 1, value));
    }
    labels.Add(*label, i + 1);
  }
  return labels;
}

void CheckValues(const std::string& path, const TableLayout& layout,
                 const ByteStore& store) {
  if (layout.type != Element::kBigFloat && layout.type != Element::kBigDouble)
    return;  // A large file of integers need not be read at all.
  ByteScanner scanner(store);
  for (int64_t i = 0; i < layout.samples; ++i) {
    CheckFinite(layout.type,
                scanner.View(layout.offset + i * layout.stride, layout.stride),
                path, i + 1);
  }
}

}  // namespace

std::unique_ptr<DataSet> ReadIdx(const ReadOptions& options) {
  ByteStream stream(options.path);
  TableLayout layout = ReadHeader(stream);
  LabelColumn labels = ReadIdxLabels(options, layout);
  if (!options.shape.empty()) {
    const int64_t found = CountValues(layout.shape);
    if (found != CountValues(options.shape)) {
      throw InputError(fmt::format(
          "{}: each record has {}{}", options.path,
          ShapeMismatchText(found, options.shape),
          found == 1 ? " (a file of labels belongs in `label_path`)" : ""));
    }
    layout.shape = options.shape;
  }
  ByteStore values = LoadArray(stream, layout, options.memory_limit);
  CheckValues(options.path, layout, values);
  return MakeSampleTable(layout, std::move(values), std::move(labels),
                         options.label_path, "record");
}

}  // namespace singa
