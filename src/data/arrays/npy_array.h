// The values of a .npy file, record after record.

#ifndef SINGA_DATA_ARRAYS_NPY_ARRAY_H_
#define SINGA_DATA_ARRAYS_NPY_ARRAY_H_

#include <cstdint>
#include <string>

#include "data/arrays/npy_header.h"
#include "data/io/byte_store.h"

namespace singa {

struct NpyArray {
  // An array in Fortran order is copied, and the header then describes the
  // copy. Throws InputError.
  static NpyArray Load(const std::string& path, int64_t memory_limit);

  // Calls visit(number, bytes) with each record. Numbers start at 1.
  void ForEachRecord(const auto& visit) const {
    ByteScanner scanner(bytes);
    const int64_t size = header.record_bytes();
    for (int64_t i = 0; i < header.records; ++i)
      visit(i + 1, scanner.View(header.offset + i * size, size));
  }

  NpyHeader header;
  ByteStore bytes;
};

}  // namespace singa

#endif  // SINGA_DATA_ARRAYS_NPY_ARRAY_H_
