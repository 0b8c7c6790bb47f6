#include "train/plan/user_algorithm.h"

#include <fmt/core.h>

#include <stdexcept>
#include <utility>

#include "base/text.h"

namespace singa {

const UserAlgorithm* FindUserAlgorithm(const Job& job) {
  const AlgProto& conf = job.proto().train_one_batch();
  if (!conf.has_user_alg() && conf.alg() != kUserAlg) return nullptr;
  return &FindRegistered(job.user_types().algorithms, job, conf, "user_alg",
                         conf.user_alg(), "alg: kBP");
}

AlgorithmRunner::AlgorithmRunner(const UserAlgorithm& algorithm,
                                 const AlgProto& conf, const Plan& plan,
                                 const ParamTable& table, Net& net,
                                 ParamStore& store)
    : algorithm_(algorithm),
      conf_(conf),
      plan_(plan),
      net_(net),
      store_(store) {
  for (const auto& gradient : plan.gradients) {
    names_.push_back(table[gradient.first].name);
    places_[names_.back()] = gradient.first;
  }
}

void AlgorithmRunner::Run(int64_t step, const StepState& state) {
  step_ = step;
  state_ = state;
  passes_ = 0;
  net_.Run(Net::Section::kBeforePasses, state);
  try {
    CallUser("the algorithm", conf_.user_alg(), [this] {
      algorithm_(conf_, *this);
      if (passes_ == 0)
        throw std::logic_error("it never called ComputeGradients");
    });
  } catch (const RunError&) {
    if (!failure_) throw;
  }
  if (failure_) std::rethrow_exception(failure_);
  for (const auto& [param, values] : originals_)
    store_.Write(param, 0, 0, values);
  originals_.clear();
  net_.Run(Net::Section::kAfterPasses, state);
}

double AlgorithmRunner::ComputeGradients() {
  if (failure_) std::rethrow_exception(failure_);
  std::vector<MetricTotal> totals(plan_.metrics.size());
  for (size_t i = 0; i < totals.size(); ++i) {
    totals[i] = net_.Metric(i);
    net_.SetMetric(i, {});
  }
  try {
    net_.Run(Net::Section::kPasses, state_);
  } catch (...) {
    failure_ = std::current_exception();
    throw;
  }
  double loss = 0;
  for (size_t i = 0; i < totals.size(); ++i) {
    const MetricTotal terms = net_.Metric(i);
    if (plan_.metrics[i].spec.name == "loss") loss += terms.mean();
    net_.SetMetric(i, passes_ > 0 ? totals[i]
                                  : MetricTotal{totals[i].sum + terms.sum,
                                                totals[i].count + terms.count});
  }
  ++passes_;
  return loss;
}

std::vector<float> AlgorithmRunner::Values(const std::string& param) const {
  std::vector<float> values(store_.Count(PlaceOf(param)));
  store_.Read(PlaceOf(param), 0, 0, values);
  return values;
}

void AlgorithmRunner::SetValues(const std::string& param,
                                std::span<const float> values) {
  RequireSize(param, values.size());
  if (!originals_.contains(PlaceOf(param)))
    originals_[PlaceOf(param)] = Values(param);
  store_.Write(PlaceOf(param), 0, 0, values);
}

std::vector<float> AlgorithmRunner::Gradient(const std::string& param) const {
  return net_.Read(GradientOf(param));
}

void AlgorithmRunner::SetGradient(const std::string& param,
                                  std::span<const float> gradient) {
  RequireSize(param, gradient.size());
  net_.Write(GradientOf(param), gradient);
}

int AlgorithmRunner::PlaceOf(const std::string& param) const {
  const auto found = places_.find(param);
  if (found == places_.end())
    throw std::invalid_argument(
        fmt::format("no parameter \"{}\" gets a gradient.{}", param,
                    Suggest(param, names_)));
  return found->second;
}

Tensor AlgorithmRunner::GradientOf(const std::string& param) const {
  if (passes_ == 0)
    throw std::logic_error(
        "it used a gradient before it called ComputeGradients");
  return plan_.gradients.at(PlaceOf(param));
}

void AlgorithmRunner::RequireSize(const std::string& param,
                                  size_t count) const {
  const int64_t wanted = store_.Count(PlaceOf(param));
  if (std::cmp_not_equal(count, wanted))
    throw std::invalid_argument(fmt::format(
        "it gave {} values for \"{}\", which has {}", count, param, wanted));
}

}  // namespace singa
