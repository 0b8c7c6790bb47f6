#include "train/plan/plan_warnings.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <string>
#include <string_view>

#include "config/losses.h"
#include "layers/setup.h"
#include "proto/job.pb.h"

namespace singa {
namespace {

std::string WhyIdle(const Job& job, const PhasePlan& train, int busy,
                    int idle) {
  const auto by_batch = [](const LayerSplit& layer) {
    return layer.split == Split::kBatch;
  };
  if (job.proto().train_one_batch().has_user_alg())
    return "a user_alg runs on a group's first worker alone; use more groups "
           "instead";
  if (std::all_of(train.splits.begin(), train.splits.end(), by_batch))
    return fmt::format(
        "a batch has only {} samples, so {} will have none; raise batchsize, "
        "or use fewer workers",
        busy, idle);
  if (job.proto().neuralnet().auto_partition())
    return fmt::format(
        "auto_partition finds this net fastest on {} at link_gbps: {:g}; write "
        "the link's speed if it is higher, or use fewer workers",
        busy, job.proto().cluster().link_gbps());
  return fmt::format(
      "no layer is split into more than {}, so {} will be idle; use fewer "
      "workers. -check shows each layer's split",
      busy, idle);
}

class Inspector {
 public:
  Inspector(const Job& job, Log& log) : job_(job), log_(log) {
    for (const LayerProto& layer : job.proto().neuralnet().layer()) {
      read_.insert(layer.srclayers().begin(), layer.srclayers().end());
      read_.insert(layer.rnn_dummy_conf().dynamic_srclayer());
    }
  }

  void Inspect(const PhasePlan& plan) {
    for (size_t i = 0; i < plan.loaders.size(); ++i) {
      const DataNotes* notes = plan.loaders[i]->notes();
      if (notes == nullptr) continue;
      for (const std::string& warning : notes->warnings)
        Warn(*plan.net.inputs[i].conf, warning);
    }

    for (const LayerSummary& layer : plan.net.layers) {
      if (!layer.purpose.empty()) continue;
      InspectSteps(plan.net, layer);

      if (!layer.traits.reports && !layer.traits.is_loss)
        InspectUse(plan.net, *layer.conf);
      InspectLogits(plan.net, *layer.conf);
    }
  }

 private:
  void Warn(const LayerProto& layer, std::string_view problem) {
    const std::string text = fmt::format(
        "{}: layer \"{}\": {}", job_.Where(layer), layer.name(), problem);
    if (warned_.insert(text).second) log_.Warning(text);
  }

  void InspectSteps(const Plan& net, const LayerSummary& layer) {
    if (layer.conf->type() != kGRU && layer.conf->type() != kLSTM) return;
    const LayerSummary& source = net.layers[layer.sources[0].node];
    if (layer.rows_per_sample() > 1 && !source.purpose.empty() &&
        source.rows_per_sample() == 1 &&
        net.layers[source.sources[0].node].is_input) {
      Warn(*layer.conf,
           "it reads the same sample at every time step. To make the first "
           "axis of `shape` the time, write its length as unroll_len in the "
           "input layer too.");
    }
  }

  void InspectUse(const Plan& net, const LayerProto& layer) {
    const auto is_own = [&](const MetricPlan& metric) {
      return metric.layer == layer.name();
    };
    if (read_.contains(layer.name()) ||
        std::any_of(net.metrics.begin(), net.metrics.end(), is_own)) {
      return;
    }
    Warn(layer,
         "no layer reads it and it reports nothing. Name it in the srclayers "
         "of the next layer, or remove it.");
  }

  void InspectLogits(const Plan& net, const LayerProto& loss) {
    const LossKind kind = LossKindOf(loss);
    for (const LayerSummary& source : net.layers) {
      const LayerProto& conf = *source.conf;
      const bool is_sigmoid =
          conf.type() == kSigmoid || (conf.type() == kActivation &&
                                      conf.activation_conf().type() == SIGMOID);
      const bool repeats = kind == LossKind::kSoftmax
                               ? conf.type() == kSoftmax
                               : kind == LossKind::kSigmoid && is_sigmoid;
      if (!repeats || conf.name() != loss.srclayers(0)) continue;
      Warn(loss,
           fmt::format(
               "it applies {} itself, so after \"{}\" that is done twice, "
               "which slows learning. Read the source of that layer instead.",
               is_sigmoid ? "sigmoid" : "softmax", conf.name()));
    }
  }

  const Job& job_;
  Log& log_;
  std::set<std::string> read_;  // Layers that a layer of any phase reads.
  std::set<std::string> warned_;
};

}  // namespace

void WarnAboutPlan(const Job& job, const RunPlan& plan, Log& log) {
  if (plan.train && job.proto().test_steps() != 0 &&
      job.proto().test_freq() == 0) {
    log.Warning(job.Where(job.proto(), "test_steps") +
                ": test_steps has no effect in training while test_freq is 0, "
                "so no test will run.");
  }
  Inspector inspector(job, log);
  for (const PhasePlan* phase : plan.Phases()) inspector.Inspect(*phase);
}

void WarnAboutSplit(const Job& job, const RunPlan& plan,
                    const Topology& topology, Log& log) {
  if (job.proto().neuralnet().carry_state() && topology.worker_groups > 1) {
    log.Warning(job.Where(job.proto().neuralnet(), "carry_state") +
                ": groups take the batches in turn, so none can go on from its "
                "last one, and carry_state counts only in tests");
  }
  const int workers = topology.workers_per_group;
  if (workers == 1) return;
  const auto warn = [&](const auto& message, std::string_view field,
                        const std::string& text) {
    log.Warning(job.Where(message, field) + ": " + text);
  };
  const PhasePlan& train = plan.train.value();
  const NetProto& net = job.proto().neuralnet();
  if (net.auto_partition() && net.has_partition_dim())
    warn(net, "partition_dim",
         "the net's partition_dim does nothing, since auto_partition chooses "
         "for each layer that has none of its own; remove one of them");
  if (const int busy = BusyWorkers(train.splits); busy < workers)
    warn(job.proto().cluster(), "nworkers_per_group",
         fmt::format("nworkers_per_group is {}, but {}", workers,
                     WhyIdle(job, train, busy, workers - busy)));
  for (size_t i = 0; i < train.splits.size(); ++i) {
    const LayerProto& layer = *train.net.layers[i].conf;
    if (train.splits[i].reason == kMixesSamples)
      warn(layer, "",
           fmt::format("layer \"{}\" cuts or joins along the batch, so it runs "
                       "on the first worker of a group alone",
                       layer.name()));
  }
}

void WarnAboutGpus(const Job& job, const Topology& topology, Log& log) {
  const JobProto& conf = job.proto();
  if (conf.gpu_size() > topology.workers()) {
    log.Warning(fmt::format(
        "{0}: gpu names {1} devices, but each worker uses one and the job has "
        "{2}; to use them all, write cluster {{ nworkers_per_group: {1} "
        "nworkers_per_procs: {1} }}",
        job.Where(conf, "gpu"), conf.gpu_size(), topology.workers()));
  } else if (conf.gpu_size() > 1 && UsesGpus(conf, topology.workers()) &&
             topology.workers_per_process == 1 && !topology.sharded) {
    log.Warning(
        fmt::format("{}: each GPU has a process of its own, so all traffic "
                    "passes through host memory; write cluster {{ "
                    "nworkers_per_procs: {} }} to keep a host's GPUs in one",
                    job.Where(conf, "gpu"), conf.gpu_size()));
  }
}

}  // namespace singa
