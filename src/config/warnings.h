// Finds written fields that have no effect, or not the one that was meant.

#ifndef SINGA_CONFIG_WARNINGS_H_
#define SINGA_CONFIG_WARNINGS_H_

#include <string>
#include <vector>

#include "config/job.h"

namespace singa {

// One warning for each such field of the schema, with the first position where
// it is written.
std::vector<std::string> CollectWarnings(const Job& job);

}  // namespace singa

#endif  // SINGA_CONFIG_WARNINGS_H_
