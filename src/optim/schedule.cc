#include "optim/schedule.h"

#include <fmt/core.h>

#include <cmath>
#include <limits>
#include <numbers>
#include <stdexcept>

#include "config/user_types.h"

namespace singa {
namespace {

// How far `step` is from `first` to `last`, held within [0, 1].
double Fraction(int64_t step, int64_t first, int64_t last) {
  if (step <= first) return 0;
  if (step >= last) return 1;
  return static_cast<double>(step - first) / static_cast<double>(last - first);
}

int64_t EndOf(const auto& curve, const Job& job) {
  return curve.has_change_freq() ? curve.change_freq()
                                 : job.proto().train_steps();
}

double TableRate(const FixedStepProto& table, int64_t step) {
  int entry = table.step_size() - 1;
  while (entry > 0 && step < table.step(entry)) --entry;
  return table.step_lr(entry);
}

double UserRate(const UserSchedule& schedule, const LRGenProto& conf,
                int64_t step) {
  return CallUser("the schedule", conf.user_type(), [&] {
    const double rate = schedule(conf, step);
    if (rate >= 0 && rate <= std::numeric_limits<float>::max()) return rate;
    throw std::range_error(fmt::format(
        "it gave the rate {} at step {}. Return a finite one, of 0 or more.",
        rate, step));
  });
}

}  // namespace

Schedule::Schedule(const Job& job)
    : conf_(job.proto().updater().learning_rate()),
      end_(conf_.type() == kLinear ? EndOf(conf_.linear_conf(), job)
                                   : EndOf(conf_.cosine_conf(), job)) {
  if (conf_.has_user_type())
    user_ = &FindRegistered(job.user_types().schedules, job, conf_, "user_type",
                            conf_.user_type(), "type: kFixed");
}

float Schedule::Rate(int64_t step) const {
  double rate = RateWithoutWarmup(step);
  if (step < conf_.warmup_steps())
    rate *= static_cast<double>(step + 1) / conf_.warmup_steps();
  return static_cast<float>(rate);
}

double Schedule::RateWithoutWarmup(int64_t step) const {
  if (user_ != nullptr) return UserRate(*user_, conf_, step);
  const double base = conf_.base_lr();
  const auto time = static_cast<double>(step);
  switch (conf_.type()) {
    case kStep: {
      const int64_t periods = step / conf_.step_conf().change_freq();
      return base * std::pow(conf_.step_conf().gamma(), periods);
    }
    case kExponential:
      return base * std::exp2(-time / conf_.exponential_conf().change_freq());
    case kLinear:
      return std::lerp(base, conf_.linear_conf().final_lr(),
                       Fraction(step, 0, end_));
    case kInverse:
      return base * std::pow(1 + conf_.inverse_conf().gamma() * time,
                             -conf_.inverse_conf().pow());
    case kInverseT:
      return base / (1 + time / conf_.inverset_conf().final_lr());
    case kFixedStep:
      return TableRate(conf_.fixedstep_conf(), step);
    case kCosine: {
      const double angle =
          std::numbers::pi * Fraction(step, conf_.warmup_steps(), end_);
      return std::lerp(base, conf_.cosine_conf().final_lr(),
                       (1 - std::cos(angle)) / 2);
    }
    case kFixed:
    case kUserChange:  // It has a user_type.
      break;
  }
  return base;
}

}  // namespace singa
