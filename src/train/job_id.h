// Numbers for the jobs of one user on one host.

#ifndef SINGA_TRAIN_JOB_ID_H_
#define SINGA_TRAIN_JOB_ID_H_

#include <cstdint>

namespace singa {

// Counts from 0 in a file in the temporary folder. It never fails or waits:
// if that file cannot be used, the process ID serves.
int64_t NextJobId();

}  // namespace singa

#endif  // SINGA_TRAIN_JOB_ID_H_
