#include "train/run_plan.h"

#include <fmt/format.h>

#include <map>
#include <string>
#include <utility>

#include "base/resources.h"
#include "base/text.h"
#include "net/net.h"
#include "net/param_store.h"
#include "optim/updater.h"

namespace singa {
namespace {

// One pass has to end at the same sample in every input.
void RequireEqualSets(const Job& job, const PhasePlan& plan) {
  for (size_t i = 1; i < plan.feeds.size(); ++i) {
    const Feed& first = *plan.feeds[0];
    const Feed& other = *plan.feeds[i];
    if (other.samples() == first.samples() &&
        other.batch_size() == first.batch_size()) {
      continue;
    }
    throw job.Error(
        job.proto(), plan.phase == kTest ? "test_steps" : "validate_steps",
        fmt::format("a pass over the whole {} set needs inputs of one size, "
                    "but \"{}\" has {} samples in batches of {} and \"{}\" has "
                    "{} in batches of {}; give a number of batches instead",
                    PhaseName(plan.phase), plan.net.inputs[0].conf->name(),
                    first.samples(), first.batch_size(),
                    plan.net.inputs[i].conf->name(), other.samples(),
                    other.batch_size()));
  }
}

PhasePlan PlanPhase(const Job& job, PlanRequest request, int64_t batches,
                    ParamTable& params) {
  std::map<std::string, std::unique_ptr<Feed>> feeds;
  for (const LayerProto* layer : LayersOfPhase(job, request.phase)) {
    if (!IsFeedLayer(*layer)) continue;
    const Feed& feed = *(feeds[layer->name()] = Feed::Open(job, *layer));
    Shape shape = feed.sample_shape();
    shape.insert(shape.begin(), feed.batch_size());
    request.inputs[layer->name()] = {shape, feed.has_labels()};
  }
  request.short_batches = batches == kWholeSet;

  PhasePlan plan{request.phase, batches, MakePlan(job, request, params), {}};
  for (const InputPort& input : plan.net.inputs) {
    plan.feeds.push_back(std::move(feeds.at(input.conf->name())));
    for (const LabelUse& use : input.label_uses)
      plan.feeds.back()->CheckLabels(use.classes, use.layer);
  }
  if (batches == kWholeSet) RequireEqualSets(job, plan);
  return plan;
}

PhasePlan PlanEvaluation(const Job& job, Phase phase, int64_t batches,
                         ParamTable& params) {
  PlanRequest request;
  request.phase = phase;
  return PlanPhase(job, request, batches, params);
}

}  // namespace

const char* PhaseName(Phase phase) {
  if (phase == kTrain) return "train";
  return phase == kVal ? "validation" : "test";
}

std::vector<const PhasePlan*> RunPlan::Phases() const {
  std::vector<const PhasePlan*> phases;
  if (train) phases.push_back(&*train);
  if (validation) phases.push_back(&*validation);
  if (test) phases.push_back(&*test);
  return phases;
}

RunPlan PlanTraining(const Job& job) {
  const JobProto& conf = job.proto();
  const UpdateRule rule = MakeUpdateRule(job);
  PlanRequest request;
  request.local_update = rule;
  request.keep_values = conf.debug();

  RunPlan plan;
  plan.state_count = rule.StateCount();
  plan.train = PlanPhase(job, request, 1, plan.params);
  if (conf.validate_freq() > 0 && conf.validate_steps() != 0) {
    plan.validation =
        PlanEvaluation(job, kVal, conf.validate_steps(), plan.params);
  }
  if (conf.test_freq() > 0 && conf.test_steps() != 0)
    plan.test = PlanEvaluation(job, kTest, conf.test_steps(), plan.params);
  return plan;
}

RunPlan PlanTest(const Job& job) {
  const int64_t batches = job.proto().test_steps();
  RunPlan plan;
  plan.test = PlanEvaluation(job, kTest, batches == 0 ? kWholeSet : batches,
                             plan.params);
  return plan;
}

MemoryNeed MeasureMemory(const RunPlan& plan, Device& device) {
  MemoryNeed need{.params = ParamStore::Bytes(plan.params, plan.state_count)};
  for (const PhasePlan* phase : plan.Phases()) {
    need.nets += Net::Bytes(phase->net, device);
    for (const auto& feed : phase->feeds) need.data += feed->memory_bytes();
  }
  return need;
}

void RequireMemory(const Job& job, const MemoryNeed& need) {
  const MemoryGrant grant = GrantedMemory();
  if (need.total() <= grant.bytes) return;
  throw job.Error(
      job.proto().neuralnet(), "",
      fmt::format("the job needs {} of memory ({} for parameters and optimiser "
                  "state, {} for layers, {} for data), but only {} is "
                  "available ({}); use a smaller batchsize or smaller layers",
                  BytesText(need.total()), BytesText(need.params),
                  BytesText(need.nets), BytesText(need.data),
                  BytesText(grant.bytes), grant.source));
}

}  // namespace singa
