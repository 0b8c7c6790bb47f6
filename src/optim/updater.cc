#include "optim/updater.h"

#include "optim/built_in.h"

namespace singa {

UpdateRule MakeUpdateRule(const Job& job) {
  using Kind = UpdateRule::Kind;
  const UpdaterProto& conf = job.proto().updater();
  RequireBuiltIn(job, conf, "kSGD");
  UpdateRule rule{.delta = conf.delta(),
                  .weight_decay = conf.weight_decay(),
                  .clip_low = conf.clip_low(),
                  .clip_high = conf.clip_high()};
  switch (conf.type()) {
    case kSGD:
    case kNesterov:
      rule.kind = conf.type() == kSGD ? Kind::kSgd : Kind::kNesterov;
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
    case kUserUpdater:  // Refused above.
      break;
  }
  return rule;
}

}  // namespace singa
