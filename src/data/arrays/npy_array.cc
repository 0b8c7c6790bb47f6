#include "data/arrays/npy_array.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>
#include <vector>

#include "base/error.h"

namespace singa {
namespace {

// Where value `index` of a row-major record of `shape` lies in Fortran order.
int64_t FortranIndex(const Shape& shape, int64_t index) {
  int64_t place = 0;
  for (size_t axis = shape.size(); axis-- > 0;) {
    place = place * shape[axis] + index % shape[axis];
    index /= shape[axis];
  }
  return place;
}

// The file has a column for each value of a record. A block of records takes a
// slice of every column.
ByteStore ToRecordOrder(const NpyHeader& header, const ByteStore& columns,
                        int64_t memory_limit) {
  constexpr int64_t kBlockBytes = int64_t{16} << 20;
  const int64_t item = header.item_bytes();
  const int64_t record = header.record_bytes();
  const int64_t block_records = CeilDiv(kBlockBytes, record);
  ByteStore records(memory_limit);
  std::vector<std::byte> block;
  std::vector<std::byte> scratch;
  for (int64_t first = 0; first < header.records; first += block_records) {
    const int64_t count = std::min(block_records, header.records - first);
    block.resize(count * record);
    for (int64_t value = 0; value < record / item; ++value) {
      const int64_t column = FortranIndex(header.shape, value);
      const std::span<const std::byte> slice =
          columns.View(header.offset + (column * header.records + first) * item,
                       count * item, scratch);
      for (int64_t i = 0; i < count; ++i)
        std::copy_n(&slice[i * item], item, &block[i * record + value * item]);
    }
    records.Append(block);
  }
  records.Finish();
  return records;
}

}  // namespace

NpyArray NpyArray::Load(const std::string& path, int64_t memory_limit) {
  ByteStream stream(path);
  NpyHeader header = NpyHeader::Parse(path, stream.head());
  const int64_t size = header.offset + header.records * header.record_bytes();
  ByteStore bytes = ByteStore::Load(stream, memory_limit, size);
  if (bytes.size() < size) {
    throw InputError(fmt::format(
        "{} is cut off, with {} bytes where the header's {} records need {}; "
        "copy or write it again",
        path, bytes.size(), header.records, size));
  }
  if (bytes.size() > size) {
    throw InputError(fmt::format(
        "{}: more data follows the {} records that the header gives; save each "
        "array in a file of its own, and repeat `path`",
        path, header.records));
  }
  if (header.fortran_order) {
    bytes = ToRecordOrder(header, bytes, memory_limit);
    header.fortran_order = false;
    header.offset = 0;
  }
  return {std::move(header), std::move(bytes)};
}

}  // namespace singa
