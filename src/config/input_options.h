// The fields of store_conf that concern tables, classes and hold-out.

#ifndef SINGA_CONFIG_INPUT_OPTIONS_H_
#define SINGA_CONFIG_INPUT_OPTIONS_H_

#include <string>

#include "config/job.h"

namespace singa {

// Throws InputError for fields that contradict each other.
void CheckInputOptions(const Job& job);

// Puts each input layer with a validation_share into the validation net, in
// place of a layer of the same name that is there only by default, and has that
// net run unless the job says when. With `epochs`, an input that names kVal
// does that too.
void ValidateOnHoldOut(JobProto& job);

// Lists each `column` whose role is kLabel or kIgnored in `label_column` or
// `ignore_column`, so that nothing else need know both forms.
void ListColumnRoles(JobProto& job);

// What makes the job count on one value for each cell of the table of `layer`,
// such as "`shape`". Empty if nothing does, so that columns may have any type.
std::string WhyColumnsStayNumbers(const Job& job, const LayerProto& layer);

}  // namespace singa

#endif  // SINGA_CONFIG_INPUT_OPTIONS_H_
