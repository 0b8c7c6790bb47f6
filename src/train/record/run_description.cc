#include "train/record/run_description.h"

#include <fmt/core.h>

#include <algorithm>

#include "layers/kinds.h"

namespace singa {
namespace {

int64_t TrainedValues(const StoredParam& param) {
  return param.trained() ? CountValues(param.spec.shape) : 0;
}

ReportedLayer DescribeLayer(const LayerSummary& layer,
                            const ParamTable& params) {
  using Kind = ReportedLayer::Kind;
  ReportedLayer description{.name = layer.conf->name(),
                            .type = layer.type_name,
                            .outputs = layer.traits.outputs};
  if (!layer.purpose.empty())
    description.type = fmt::format("({})", layer.purpose);
  for (const int param : layer.params)
    description.params += TrainedValues(params[param]);
  for (const Edge edge : layer.sources)
    (edge.is_labels() ? description.label_sources : description.sources)
        .push_back(edge.node);
  if (description.params > 0) description.kind = Kind::kLearns;
  if (layer.traits.is_loss) description.kind = Kind::kLoss;
  if (layer.is_input) description.kind = Kind::kInput;
  return description;
}

}  // namespace

RunDescription DescribeRun(const Job& job, const RunPlan& plan) {
  const JobProto& conf = job.proto();
  const Topology topology = MakeTopology(job);
  const Plan& net = plan.train.value().net;
  RunDescription description;
  description.name = conf.name().empty() ? "job" : conf.name();
  description.train_steps = conf.train_steps();
  description.batch_size = net.layers.front().samples;
  description.groups = topology.worker_groups;
  description.workers = topology.workers_per_group;
  description.has_servers = topology.server_groups > 0;
  description.updater = conf.updater().has_user_type()
                            ? conf.updater().user_type()
                            : UpdaterType_Name(conf.updater().type());
  for (const StoredParam& param : plan.params)
    description.params += TrainedValues(param);
  for (const LayerSummary& layer : net.layers)
    description.layers.push_back(DescribeLayer(layer, plan.params));
  return description;
}

std::vector<std::string> ClassNamesOf(const PhasePlan& plan,
                                      const std::string& layer) {
  const std::vector<LayerSummary>& layers = plan.net.layers;
  const auto found =
      std::find_if(layers.begin(), layers.end(), [&](const LayerSummary& each) {
        return each.conf->name() == layer && each.purpose.empty();
      });
  if (found == layers.end()) return {};
  return plan.LabelsOf(*found).class_names;
}

}  // namespace singa
