// Helps whoever runs an example before its data is there.

#ifndef SINGA_DATA_IO_EXAMPLE_DATA_H_
#define SINGA_DATA_IO_EXAMPLE_DATA_H_

#include <string>
#include <string_view>

namespace singa {

// The end of an error about `path`. Empty unless that is an example's file, and
// is missing.
std::string_view WhereToGet(const std::string& path);

}  // namespace singa

#endif  // SINGA_DATA_IO_EXAMPLE_DATA_H_
