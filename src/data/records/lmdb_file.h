// The values of an LMDB file's unnamed database, in key order.

#ifndef SINGA_DATA_RECORDS_LMDB_FILE_H_
#define SINGA_DATA_RECORDS_LMDB_FILE_H_

#include <cstdint>
#include <functional>
#include <string>

#include "data/io/byte_store.h"
#include "data/records/kvfile.h"

namespace singa {

// `path`, or the data.mdb in it if it is a directory.
std::string LmdbPath(const std::string& path);

// Calls `visit` with each of at least one entry, and returns the file's
// contents. Writes nothing, not even a lock file. Throws InputError if the file
// is no database, damaged or cut off.
ByteStore ScanLmdb(const std::string& path, int64_t memory_limit,
                   const std::function<void(const KvEntry&)>& visit);

}  // namespace singa

#endif  // SINGA_DATA_RECORDS_LMDB_FILE_H_
