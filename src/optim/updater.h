// From the `updater` of a job to the rule that devices apply.

#ifndef SINGA_OPTIM_UPDATER_H_
#define SINGA_OPTIM_UPDATER_H_

#include "config/job.h"
#include "tensor/update_rule.h"

namespace singa {

// The job's update rule. For a user's updater it has only the clipping and the
// decay. Throws InputError.
UpdateRule MakeUpdateRule(const Job& job);

// The number of arrays of optimiser state per parameter, for any updater.
int StateCount(const Job& job);

// Whether each worker group has a momentum of its own. A checkpoint holds the
// first group's.
bool HasMomentumByGroup(const Job& job);

// Whether the job's kSGD runs as kNesterov, whose h has the opposite sign.
bool NegatesMomentum(const Job& job);

// What checkpoints call the updater, such as "kSGD".
std::string UpdaterName(const Job& job);

}  // namespace singa

#endif  // SINGA_OPTIM_UPDATER_H_
