// Writes a data set, and its mean, as kvfiles.

#ifndef SINGA_DATA_LOADER_CONVERTER_H_
#define SINGA_DATA_LOADER_CONVERTER_H_

#include <functional>
#include <string>
#include <vector>

#include "data/loader/input_data.h"

namespace singa {

// The files to write. Either path may be empty.
struct ConvertedPaths {
  std::string records;
  std::string mean;
};

// Throws InputError unless the files can be written, and would replace nothing
// but files of their own kind that are not among `inputs`. Touches nothing.
void CheckConvertedPaths(const ConvertedPaths& paths,
                         const std::vector<std::string>& inputs);

// Writes the kvfiles. The values are as stored, before any mean and std. The
// mean leaves out the hold-out. No file appears until all are whole, nor if
// `stopped` gives true before that, in which case this returns false. Throws
// InputError for what a kvfile cannot hold, and RunError.
bool WriteConverted(const InputData& set, const ConvertedPaths& paths,
                    const std::function<bool()>& stopped);

}  // namespace singa

#endif  // SINGA_DATA_LOADER_CONVERTER_H_
