// Finds written fields that have no effect, or not the one that was meant.

#ifndef SINGA_CONFIG_WARNINGS_H_
#define SINGA_CONFIG_WARNINGS_H_

#include <string>
#include <vector>

#include "config/job.h"

namespace singa {

// One line, with the first position, for each field of the schema concerned.
std::vector<std::string> CollectWarnings(const Job& job);

}  // namespace singa

#endif  // SINGA_CONFIG_WARNINGS_H_
