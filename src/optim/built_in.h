// The check that updaters, schedules and initialisers share.

#ifndef SINGA_OPTIM_BUILT_IN_H_
#define SINGA_OPTIM_BUILT_IN_H_

#include <fmt/format.h>

#include <string_view>

#include "config/job.h"

namespace singa {

// Throws InputError if `conf` names a user's own class. A Job has no `conf`
// that names neither that nor a built-in type.
void RequireBuiltIn(const Job& job, const auto& conf,
                    std::string_view example) {
  if (!conf.has_user_type()) return;
  throw job.Error(
      conf, "user_type",
      fmt::format("user_type \"{}\" is not in this program; replace "
                  "it by a built-in type, such as `type: {}`",
                  conf.user_type(), example));
}

}  // namespace singa

#endif  // SINGA_OPTIM_BUILT_IN_H_
