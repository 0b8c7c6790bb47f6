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
  // The file may be gzipped. Without an `encoding` it is UTF-8, or UTF-16 if
  // its byte-order mark says so.
  CsvBlocks(const std::string& path, std::string encoding);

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
  void AppendConverted(std::string& text);

  ByteStream stream_;
  std::string encoding_;
  std::unique_ptr<std::remove_pointer_t<iconv_t>, Close> converter_;
  std::string unconverted_;
  std::string rest_;  // The start of the next block.
  bool ended_ = false;
};

}  // namespace singa

#endif  // SINGA_DATA_CSV_CSV_BLOCKS_H_
