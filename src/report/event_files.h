// The files that TensorBoard reads.

#ifndef SINGA_REPORT_EVENT_FILES_H_
#define SINGA_REPORT_EVENT_FILES_H_

#include <cstdint>
#include <filesystem>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "base/output_file.h"

namespace singa {

// Each series of reports has a folder, which TensorBoard calls a run, with a
// file for each start of the job. Throws RunError or a filesystem_error.
class EventFiles {
 public:
  using Scalars = std::vector<std::pair<std::string, double>>;  // With tags.

  // Has readers drop what `folder` holds of a series after its step in
  // `last_steps`, and all of a series that is not there.
  EventFiles(std::filesystem::path folder,
             const std::map<std::string, int64_t>& last_steps);

  // The event is in its file when this returns.
  void Append(const std::string& series, int64_t step, const Scalars& scalars);

 private:
  void Start(const std::string& series, int64_t step);

  std::filesystem::path folder_;
  std::map<std::string, OutputFile> files_;  // By series.
};

}  // namespace singa

#endif  // SINGA_REPORT_EVENT_FILES_H_
