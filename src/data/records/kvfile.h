// SINGA 0.3's container: entries of key length, key, value length and value,
// the lengths as 8 little-endian bytes. It has no header or index.

#ifndef SINGA_DATA_RECORDS_KVFILE_H_
#define SINGA_DATA_RECORDS_KVFILE_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <string_view>

#include "data/dataset/data_set.h"
#include "data/io/byte_store.h"

namespace singa {

struct KvEntry {
  int64_t number = 0;  // From 1.
  int64_t offset = 0;  // The value's offset in the contents.
  std::span<const std::byte> value;
};

// `path`, or the shard.dat in it if it is a directory.
std::string KvfilePath(const std::string& path);

// Adds an entry to the end of `bytes`.
void AppendKvEntry(std::string_view key, std::string_view value,
                   std::string& bytes);

// The entries at the start of a kvfile that are whole.
struct KvExtent {
  int64_t entries = 0;
  int64_t bytes = 0;
};
KvExtent WholeKvEntries(const InputFile& file);

// Calls `visit` with each entry of the kvfile at `path`, and returns the file's
// contents. Throws InputError if it is no kvfile, damaged or cut off.
ByteStore ScanKvfile(const std::string& path, const ReadOptions& options,
                     const std::function<void(const KvEntry&)>& visit);

}  // namespace singa

#endif  // SINGA_DATA_RECORDS_KVFILE_H_
