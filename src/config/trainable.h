// What a job needs for training but not for testing.

#ifndef SINGA_CONFIG_TRAINABLE_H_
#define SINGA_CONFIG_TRAINABLE_H_

#include "config/job.h"

namespace singa {

// Throws InputError unless the job has `epochs` or a `train_steps` no less than
// `step`, and an `updater` with a `learning_rate`.
void CheckTrainable(const Job& job);

}  // namespace singa

#endif  // SINGA_CONFIG_TRAINABLE_H_
