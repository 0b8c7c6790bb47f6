#include "train/record/run_facts.h"

#include <fmt/core.h>

#include <algorithm>

#include "layers/kinds.h"

namespace singa {
namespace {

int64_t TrainedValues(const StoredParam& param) {
  return param.trained() ? CountValues(param.spec.shape) : 0;
}

LayerFacts DescribeLayer(const LayerSummary& layer, const ParamTable& params) {
  using Kind = LayerFacts::Kind;
  LayerFacts facts{.name = layer.conf->name(),
                   .type = TypeName(*layer.conf),
                   .outputs = layer.traits.outputs};
  if (!layer.purpose.empty()) facts.type = fmt::format("({})", layer.purpose);
  for (const int param : layer.params)
    facts.params += TrainedValues(params[param]);
  for (const Edge edge : layer.sources)
    (edge.is_labels() ? facts.label_sources : facts.sources)
        .push_back(edge.node);
  if (facts.params > 0) facts.kind = Kind::kLearns;
  if (layer.traits.is_loss) facts.kind = Kind::kLoss;
  if (layer.is_input) facts.kind = Kind::kInput;
  return facts;
}

}  // namespace

RunFacts DescribeRun(const Job& job, const RunPlan& plan) {
  const JobProto& conf = job.proto();
  const Topology topology = MakeTopology(job);
  const Plan& net = plan.train.value().net;
  RunFacts facts;
  facts.name = conf.name().empty() ? "job" : conf.name();
  facts.train_steps = conf.train_steps();
  facts.batch_size = net.layers.front().samples;
  facts.groups = topology.worker_groups;
  facts.workers = topology.workers_per_group;
  facts.has_servers = topology.server_groups > 0;
  facts.updater = conf.updater().has_user_type()
                      ? conf.updater().user_type()
                      : UpdaterType_Name(conf.updater().type());
  for (const StoredParam& param : plan.params)
    facts.params += TrainedValues(param);
  for (const LayerSummary& layer : net.layers)
    facts.layers.push_back(DescribeLayer(layer, plan.params));
  return facts;
}

std::vector<std::string> ClassNamesOf(const PhasePlan& plan,
                                      const std::string& layer) {
  const std::vector<LayerSummary>& layers = plan.net.layers;
  auto source =
      std::find_if(layers.begin(), layers.end(), [&](const LayerSummary& each) {
        return each.conf->name() == layer && each.purpose.empty();
      });
  // Labels come last, and may pass through the wiring of time steps.
  while (source != layers.end() && !source->sources.empty())
    source = layers.begin() + source->sources.back().node;
  for (size_t i = 0; source != layers.end() && i < plan.feeds.size(); ++i) {
    const InputFacts* facts = plan.feeds[i]->facts();
    if (plan.net.inputs[i].conf == source->conf && facts != nullptr)
      return facts->class_names;
  }
  return {};
}

}  // namespace singa
