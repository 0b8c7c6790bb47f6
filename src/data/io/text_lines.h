// The lines of a list that a person may have typed.

#ifndef SINGA_DATA_IO_TEXT_LINES_H_
#define SINGA_DATA_IO_TEXT_LINES_H_

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

namespace singa {

// Calls visit(number, line) on each line, from 1, without a byte-order mark and
// without its LF, CRLF or CR. Throws InputError if the file is no text, and so
// not `expected`, such as "a list of images".
void ForEachLine(const std::string& path, std::string_view expected,
                 const std::function<void(int64_t, std::string_view)>& visit);

}  // namespace singa

#endif  // SINGA_DATA_IO_TEXT_LINES_H_
