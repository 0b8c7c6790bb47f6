#include "optim/user_update.h"

#include <fmt/core.h>

#include <algorithm>

#include "config/user_types.h"

namespace singa {

std::optional<UserUpdate> UserUpdate::Of(const Job& job) {
  const UpdaterProto& conf = job.proto().updater();
  if (!conf.has_user_type()) return std::nullopt;
  const RegisteredUpdater& updater =
      FindRegistered(job.user_types().updaters, job, conf, "user_type",
                     conf.user_type(), "type: kSGD");
  if (updater.state_arrays < 0 || updater.state_arrays > 2) {
    throw job.Error(conf, "user_type",
                    fmt::format("the updater \"{}\" is registered with {} "
                                "arrays of state; register it with 0, 1 or 2",
                                conf.user_type(), updater.state_arrays));
  }
  return UserUpdate(conf, updater);
}

int UserUpdate::state_count() const { return updater_->state_arrays; }

void UserUpdate::Apply(const UpdateTarget& target, const StepState& state,
                       std::span<float> gradient,
                       const std::array<std::span<float>, 3>& slots) const {
  const UpdateRule& rule = target.rule;
  const bool clips = rule.clip_high > rule.clip_low;
  for (size_t i = 0; (clips || rule.weight_decay > 0) && i < gradient.size();
       ++i) {
    if (clips)
      gradient[i] = std::clamp(gradient[i], rule.clip_low, rule.clip_high);
    gradient[i] += rule.weight_decay * slots[0][i];
  }
  CallUser("the updater", conf_->user_type(), [&] {
    updater_->update(*conf_,
                     {state.learning_rate * target.rate_scale, state.updates,
                      gradient, slots[0], slots[1], slots[2]});
  });
}

}  // namespace singa
