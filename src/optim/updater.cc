#include "optim/updater.h"

#include <limits>

#include "config/topology.h"
#include "optim/user_update.h"
#include "proto/job.pb.h"

namespace singa {

UpdateRule MakeUpdateRule(const Job& job) {
  using Kind = UpdateRule::Kind;
  const UpdaterProto& conf = job.proto().updater();

  UpdateRule rule{.delta = conf.delta(),
                  .weight_decay = conf.weight_decay(),
                  .clip_low = conf.clip_low(),
                  .clip_high = conf.clip_high()};
  // A bound that is written alone leaves the other side open.
  constexpr float kOpen = std::numeric_limits<float>::max();
  if (!conf.has_clip_low() && conf.clip_high() > 0) rule.clip_low = -kOpen;
  if (!conf.has_clip_high() && conf.clip_low() < 0) rule.clip_high = kOpen;
  if (UserUpdate::Of(job)) return rule;
  switch (conf.type()) {
    case kSGD:
    case kNesterov:
      rule.kind = conf.type() == kSGD && !NegatesMomentum(job)
                      ? Kind::kSgd
                      : Kind::kNesterov;
      rule.momentum = conf.momentum();
      break;
    case kAdaGrad:
      rule.kind = Kind::kAdaGrad;
      break;
    case kRMSProp:
      rule.kind = Kind::kRmsProp;
      rule.rho = conf.rmsprop_conf().rho();
      break;
    case kAdaDelta:
      rule.kind = Kind::kAdaDelta;
      rule.rho = conf.adadelta_conf().rho();
      break;
    case kAdam:
    case kAdamW:
      rule.kind = conf.type() == kAdam ? Kind::kAdam : Kind::kAdamW;
      rule.beta1 = conf.adam_conf().beta1();
      rule.beta2 = conf.adam_conf().beta2();
      break;
    case kAdamMax:
      rule.kind = Kind::kAdamMax;
      rule.beta1 = conf.adammax_conf().beta1();
      rule.beta2 = conf.adammax_conf().beta2();
      break;
    case kUserUpdater:  // It has a user_type.
      break;
  }
  if (CompensatesStaleness(job.proto())) rule.beta1 = 0;
  return rule;
}

int StateCount(const Job& job) {
  const std::optional<UserUpdate> user = UserUpdate::Of(job);
  return user ? user->state_count() : MakeUpdateRule(job).StateCount();
}

bool HasMomentumByGroup(const Job& job) {
  const UpdaterProto& conf = job.proto().updater();
  return CompensatesStaleness(job.proto()) && !conf.has_user_type() &&
         (conf.type() == kSGD || conf.type() == kNesterov) &&
         conf.momentum() > 0;
}

bool NegatesMomentum(const Job& job) {
  return HasMomentumByGroup(job) && job.proto().updater().type() == kSGD;
}

std::string UpdaterName(const Job& job) {
  const UpdaterProto& conf = job.proto().updater();
  return conf.has_user_type() ? "user_type \"" + conf.user_type() + "\""
                              : UpdaterType_Name(conf.type());
}

}  // namespace singa
