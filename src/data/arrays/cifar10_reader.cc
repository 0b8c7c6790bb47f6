// A CIFAR-10 binary file has no header; each record is a label byte, then red,
// green and blue planes of 32 x 32 bytes.

#include <fmt/format.h>

#include <utility>

#include "base/error.h"
#include "data/arrays/array_readers.h"
#include "data/dataset/sample_table.h"
#include "data/io/file_kind.h"

namespace singa {
namespace {

constexpr int64_t kImageBytes = int64_t{3} * 32 * 32;
constexpr int64_t kRecordBytes = 1 + kImageBytes;
constexpr std::string_view kFormatName = "a CIFAR-10 binary file";

void CheckSize(const std::string& path, std::string_view head, int64_t size) {
  if (size % kRecordBytes == 0) return;
  if (GuessFileKind(head) != FileKind::kUnknown)
    throw WrongFormat(path, head, kFormatName);
  if (size % (kRecordBytes + 1) == 0) {
    throw InputError(fmt::format(
        "{}: its {} bytes make records of {}, as in CIFAR-100, but CIFAR-10's "
        "have {}; use a file from cifar-10-binary.tar.gz",
        path, size, kRecordBytes + 1, kRecordBytes));
  }
  throw InputError(fmt::format(
      "{}, record {}: the file is cut off after {} of the record's {} bytes; "
      "download it again",
      path, size / kRecordBytes + 1, size % kRecordBytes, kRecordBytes));
}

}  // namespace

std::unique_ptr<DataSet> ReadCifar10(const ReadOptions& options) {
  const Shape shape = options.shape.empty() ? Shape{3, 32, 32} : options.shape;
  if (CountValues(shape) != kImageBytes) {
    throw InputError(fmt::format("{}: a CIFAR-10 image has {}", options.path,
                                 ShapeMismatchText(kImageBytes, shape)));
  }
  ByteStream stream(options.path);
  // Any bytes could be an image, so the other guesses wait for a wrong size.
  const FileKind kind = GuessFileKind(stream.head());
  if (kind == FileKind::kArchive || kind == FileKind::kPickle)
    throw WrongFormat(options.path, stream.head(), kFormatName);

  ByteStore records = ByteStore::Load(stream, options.memory_limit);
  CheckSize(options.path, stream.head(), records.size());
  const TableLayout layout{.type = Element::kUint8,
                           .samples = records.size() / kRecordBytes,
                           .shape = shape,
                           .offset = 1,
                           .stride = kRecordBytes};
  LabelColumn labels(options.memory_limit);
  ByteScanner scanner(records);
  for (int64_t i = 0; i < layout.samples; ++i) {
    const std::byte label = scanner.View(i * kRecordBytes, 1).front();
    labels.Add(std::to_integer<int32_t>(label), i + 1);
  }
  return MakeSampleTable(layout, std::move(records), std::move(labels),
                         options.path, "record");
}

}  // namespace singa
