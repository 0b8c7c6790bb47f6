// Merges the text of -override over a job.

#ifndef SINGA_CONFIG_OVERRIDE_H_
#define SINGA_CONFIG_OVERRIDE_H_

#include <string>
#include <string_view>
#include <vector>

#include "config/positions.h"
#include "config/schema_fwd.h"

namespace singa {

// Values and lists of values are replaced and messages are merged; layers and
// their params are matched by name. docs/job-file.md has the rules. Brings
// `positions` up to date and returns warnings. Throws InputError.
std::vector<std::string> ApplyOverride(std::string_view text, JobProto& job,
                                       Positions& positions);

}  // namespace singa

#endif  // SINGA_CONFIG_OVERRIDE_H_
