// The values that each number of a job may take, whatever the others are.

#ifndef SINGA_CONFIG_RANGES_H_
#define SINGA_CONFIG_RANGES_H_

#include "config/job.h"

namespace singa {

// Throws InputError for the first written number outside its field's range.
void CheckRanges(const Job& job);

}  // namespace singa

#endif  // SINGA_CONFIG_RANGES_H_
