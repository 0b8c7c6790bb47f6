// Whether an output layer may write the file that it names.

#ifndef SINGA_DATA_RECORDS_OUTPUT_PATH_H_
#define SINGA_DATA_RECORDS_OUTPUT_PATH_H_

#include <filesystem>
#include <string>
#include <vector>

#include "config/job.h"

namespace singa {

// Whether two paths lead to one file, which need not exist.
bool SameFile(const std::filesystem::path& a, const std::filesystem::path& b);

// Whether any of `a` is the SameFile as any of `b`.
bool ShareAFile(const std::vector<std::string>& a,
                const std::vector<std::string>& b);

// Why `path` cannot be written, with the remedy, or "". The file's folder may
// be missing only if it is `workspace`.
std::string WhyUnwritable(const std::filesystem::path& path,
                          const std::string& workspace = "");

// What else the file is to the job, such as "the job file", or "". `writer` is
// the layer that would write it, if a layer would.
std::string OtherUse(const Job& job, const std::filesystem::path& path,
                     const LayerProto* writer = nullptr);

// The one store_conf.path of `layer`. Throws InputError unless it can be
// written and the job has no other use for it. Its folder may be missing only
// if it is the workspace. Touches nothing.
std::string CheckedOutputPath(const Job& job, const LayerProto& layer);

}  // namespace singa

#endif  // SINGA_DATA_RECORDS_OUTPUT_PATH_H_
