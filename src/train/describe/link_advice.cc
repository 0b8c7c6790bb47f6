#include "train/describe/link_advice.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <vector>

#include "exchange/quantize.h"
#include "net/parallel/cost_model.h"
#include "net/parallel/planner.h"
#include "proto/job.pb.h"

namespace singa {
namespace {

// How many times faster a scheme must be than the simpler ones to be advised.
// Local steps must gain more, because they change the result; but less than
// the 2 by which two groups beat a plan that leaves one process idle.
constexpr double kGainForPartitioning = 1.05;
constexpr double kGainForLocalSteps = 1.75;

struct Scheme {
  std::string_view name;
  double seconds = 0;  // For the samples of one batch.
  std::string fields;  // What the job must write, and must not.
  bool uses_one_process = false;
};

// The job's processes as one group, each with its servers unless those are
// separate.
Topology AsOneGroup(const Topology& topology) {
  if (topology.sharded && topology.worker_groups == 1) return topology;
  const int processes = topology.worker_processes();
  return {
      .workers_per_group = processes * topology.workers_per_process,
      .workers_per_process = topology.workers_per_process,
      .servers_per_group =
          topology.servers_per_process *
          (topology.separate_servers ? topology.server_processes() : processes),
      .servers_per_process = topology.servers_per_process,
      .separate_servers = topology.separate_servers,
      .bfloat16_wire = topology.bfloat16_wire};
}

// The fields for `groups` groups of `workers`. The numbers of groups are left
// out where they are 1 already.
std::string ClusterFields(const Topology& written, int groups, int workers,
                          int servers) {
  return fmt::format(
      "{}nworkers_per_group: {} {}nservers_per_group: {}",
      std::max(groups, written.worker_groups) > 1
          ? fmt::format("nworker_groups: {} ", groups)
          : "",
      workers, written.server_groups > 1 ? "nserver_groups: 1 " : "", servers);
}

NetSplit SplitByBatch(const Plan& net, int workers) {
  if (workers == 1) return Unsplit(net.layers);
  return SplitNet(net.layers, std::vector(net.layers.size(), Split::kBatch),
                  workers);
}

// The clause that undoes the job's own partitioning, if it has any.
std::string WithoutPartitioning(const JobProto& job, const Plan& net) {
  const bool partitions =
      job.neuralnet().auto_partition() ||
      job.neuralnet().partition_dim() != 0 ||
      std::ranges::any_of(net.layers, [](const LayerSummary& layer) {
        return layer.conf->partition_dim() != 0 &&
               layer.conf->has_partition_dim();
      });
  return partitions ? ", without auto_partition or partition_dim" : "";
}

// One group of all workers, whose layers are split by batch or by the planner.
Scheme OneGroupScheme(const JobProto& job, const Topology& written,
                      const RunPlan& plan, bool partitioned) {
  const Plan& net = plan.train.value().net;
  const Topology group = AsOneGroup(written);
  JobProto automatic = job;
  automatic.mutable_neuralnet()->set_auto_partition(true);
  const NetSplit splits =
      partitioned ? PlanTrainingSplit(automatic, group, net, plan.params)
                  : SplitByBatch(net, group.workers_per_group);
  return {partitioned ? "partitioned" : "synchronous",
          CostModel(job, group, net, plan.params).Seconds(splits),
          fmt::format(
              "cluster {{ {} }}{}{}",
              ClusterFields(written, 1, group.workers_per_group,
                            group.servers_per_group),
              partitioned ? " neuralnet { auto_partition: true }"
                          : WithoutPartitioning(job, net),
              job.cluster().has_local_steps() ? ", without local_steps" : ""),
          BusyWorkers(splits) <= group.workers_per_process};
}

// The bytes that a group sends in a round, and receives.
double RoundBytes(const ParamTable& params) {
  int64_t values = 0;
  for (const StoredParam& param : params) {
    if (param.trained()) values += CountValues(param.spec.shape);
  }
  return static_cast<double>(QuantizedBytes(values));
}

// The least number of one significant digit that is `steps` or more, within the
// range that is advised.
double RoundedLocalSteps(double steps) {
  constexpr double kFewest = 20;
  constexpr double kMost = 1e9;
  steps = std::clamp(steps, kFewest, kMost);
  const double unit = std::pow(10, std::floor(std::log10(steps)));
  return std::ceil(steps / unit) * unit;
}

// Each process is a group, which trains whole batches. All but the server's own
// group share the server's link.
Scheme LocalStepsScheme(const JobProto& job, const Topology& written,
                        const RunPlan& plan) {
  constexpr double kHeadroom = 2;
  const Plan& net = plan.train.value().net;
  const int groups = written.worker_processes();
  const int workers = written.workers_per_process;
  const Topology group{.workers_per_group = workers,
                       .workers_per_process = workers,
                       .server_groups = 0};
  const double step = CostModel(job, group, net, plan.params)
                          .Seconds(SplitByBatch(net, workers));
  const double round = (written.separate_servers ? groups : groups - 1) *
                       RoundBytes(plan.params) /
                       (job.cluster().link_gbps() * 1e9 / 8);
  const double steps = RoundedLocalSteps(kHeadroom * round / step);
  const ClusterProto& cluster = job.cluster();
  std::string fields =
      fmt::format("cluster {{ {} local_steps: {:.0f} }}",
                  ClusterFields(written, groups, workers, 1), steps);
  if (cluster.bfloat16_wire()) fields += ", without bfloat16_wire";
  if (cluster.has_max_staleness()) fields += ", without max_staleness";
  const int64_t each_group =
      CeilDiv(int64_t{job.train_steps()} * written.worker_groups, groups);
  if (steps > static_cast<double>(each_group)) {
    fields += ", and train for more than local_steps";
  } else if (!job.has_epochs() && groups != written.worker_groups) {
    fields +=
        fmt::format(", and train_steps: {} for as many samples", each_group);
  }
  return {"local", std::max(step, round / steps) / groups, fields};
}

}  // namespace

std::string AdviseOnLink(const Job& job, const Topology& topology,
                         const RunPlan& plan) {
  if (!plan.train || plan.algorithm != nullptr ||
      topology.worker_processes() == 1)
    return "";
  const JobProto& conf = job.proto();
  const Scheme synchronous = OneGroupScheme(conf, topology, plan, false);
  const Scheme partitioned = OneGroupScheme(conf, topology, plan, true);
  const Scheme local = LocalStepsScheme(conf, topology, plan);
  const Scheme& exact =
      partitioned.seconds * kGainForPartitioning < synchronous.seconds
          ? partitioned
          : synchronous;
  const Scheme& best =
      local.seconds * kGainForLocalSteps < exact.seconds ? local : exact;

  std::string text = fmt::format(
      "Predicted time for the samples of one batch, in {} processes:\n",
      topology.worker_processes());
  for (const Scheme* scheme : {&synchronous, &partitioned, &local}) {
    text += fmt::format(
        "  {:<18}{:>12.3f} ms{}\n", fmt::format("{} steps", scheme->name),
        1e3 * scheme->seconds,
        scheme->uses_one_process ? ", with only one process at work" : "");
  }
  if (best.uses_one_process) {
    return text + fmt::format(
                      "At link_gbps: {:g}, one process suits this job: remove "
                      "the counts from its cluster block.\n",
                      conf.cluster().link_gbps());
  }
  return text +
         fmt::format("At link_gbps: {:g}, {} steps suit this job: write {}.\n",
                     conf.cluster().link_gbps(), best.name, best.fields);
}

}  // namespace singa
