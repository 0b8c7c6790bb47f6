// The text of a CSV file, in blocks of whole rows that can be parsed apart.

#ifndef SINGA_DATA_CSV_CSV_BLOCKS_H_
#define SINGA_DATA_CSV_CSV_BLOCKS_H_

#include <iconv.h>

#include <memory>
#include <string>
#include <type_traits>

#include "data/io/byte_stream.h"

namespace singa {

// The constructor and Next throw InputError.
class CsvBlocks {
 public:
  // The file may be gzipped, and UTF-16 if its byte-order mark says so.
  explicit CsvBlocks(const std::string& path);

  // The next block, in UTF-8 without a byte-order mark; empty at the end. A row
  // of more than kMaxRowBytes is cut off soon after that limit, and ends the
  // text.
  std::string Next();

 private:
  struct Close {
    void operator()(iconv_t converter) const { iconv_close(converter); }
  };

  // Sets `ended_` if the file has no more bytes.
  void AppendChunk(std::string& text);
  void AppendUtf16(std::string& text);

  ByteStream stream_;
  std::unique_ptr<std::remove_pointer_t<iconv_t>, Close> from_utf16_;
  std::string utf16_;  // Input that is not converted yet.
  std::string rest_;   // The start of the next block.
  bool ended_ = false;
};

}  // namespace singa

#endif  // SINGA_DATA_CSV_CSV_BLOCKS_H_
