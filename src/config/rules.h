// The rules that tie the fields of one block of a job together.

#ifndef SINGA_CONFIG_RULES_H_
#define SINGA_CONFIG_RULES_H_

#include "config/job.h"

namespace singa {

inline constexpr int kMaxLayers = 10'000;

// Throws InputError for the first field that is missing or contradicts another.
void CheckRules(const Job& job);

}  // namespace singa

#endif  // SINGA_CONFIG_RULES_H_
