// The fields of store_conf that concern tables, classes and hold-out.

#ifndef SINGA_CONFIG_INPUT_OPTIONS_H_
#define SINGA_CONFIG_INPUT_OPTIONS_H_

#include "config/job.h"

namespace singa {

// Throws InputError for fields that contradict each other.
void CheckInputOptions(const Job& job);

// Puts each input layer with a validation_share into the validation net, in
// place of a layer of the same name that is there only by default, and has that
// net run unless the job says when.
void ValidateOnHoldOut(JobProto& job);

}  // namespace singa

#endif  // SINGA_CONFIG_INPUT_OPTIONS_H_
