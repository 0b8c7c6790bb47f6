// From the `updater` of a job to the rule that devices apply.

#ifndef SINGA_OPTIM_UPDATER_H_
#define SINGA_OPTIM_UPDATER_H_

#include "config/job.h"
#include "tensor/update_rule.h"

namespace singa {

// Throws InputError unless the updater is a built-in one.
UpdateRule MakeUpdateRule(const Job& job);

}  // namespace singa

#endif  // SINGA_OPTIM_UPDATER_H_
