#include "net/parallel/planner.h"

#include <algorithm>
#include <array>
#include <map>

#include "net/parallel/cost_model.h"
#include "proto/job.pb.h"

namespace singa {
namespace {

constexpr std::array kSplits{Split::kBatch, Split::kFeature, Split::kWhole};

// A choice for one layer changes what its neighbours' choices cost, and traffic
// overlaps computing, so no layer can be decided alone. The search starts data
// parallel and gives runs of layers another split, as long as that gains time.
class Search {
 public:
  Search(CostModel model, const std::vector<LayerSummary>& layers, int workers,
         std::vector<Split> start)
      : model_(std::move(model)),
        layers_(layers),
        workers_(workers),
        best_(std::move(start)),
        seconds_(Seconds(best_)) {
    for (int i = 0; i < std::ssize(layers); ++i) {
      if (!layers[i].is_input && layers[i].traits.why_whole.empty() &&
          !layers[i].conf->has_partition_dim())
        free_.push_back(i);
    }
  }

  std::vector<Split> Run() && {
    constexpr size_t kLongestRun = 8;
    for (double before = 0; before != seconds_ && HasBudget();) {
      before = seconds_;
      // Most nets are best split one way up to some layer, and another after.
      const std::vector<Split> start = best_;
      for (size_t first = 0; first < free_.size(); ++first) {
        if (!layers_[free_[first]].params.empty())
          Try(start, first, free_.size());
      }
      for (size_t first = 0; first < free_.size(); ++first) {
        for (size_t end = first + 1;
             end <= std::min(first + kLongestRun, free_.size()); ++end)
          Try(best_, first, end);
      }
    }
    return std::move(best_);
  }

 private:
  // The search's budget counts work, not seconds, so that all hosts agree.
  [[nodiscard]] bool HasBudget() const {
    constexpr int64_t kMostLayerVisits = 5'000'000;
    return visits_ < kMostLayerVisits;
  }

  double Seconds(const std::vector<Split>& wanted) {
    visits_ += std::ssize(layers_);
    return model_.Seconds(SplitNet(layers_, wanted, workers_));
  }

  void Try(std::vector<Split> wanted, size_t first, size_t end) {
    // A smaller gain is beyond what the model can tell.
    constexpr double kRequiredRatio = 0.995;
    for (const Split split : kSplits) {
      for (size_t i = first; i < end; ++i) wanted[free_[i]] = split;
      if (wanted == best_ || !HasBudget()) continue;
      if (const double seconds = Seconds(wanted);
          seconds < kRequiredRatio * seconds_) {
        seconds_ = seconds;
        best_ = wanted;
      }
    }
  }

  CostModel model_;
  const std::vector<LayerSummary>& layers_;
  int workers_;
  int64_t visits_ = 0;
  std::vector<Split> best_;
  double seconds_;
  std::vector<int> free_;  // The layers to choose for.
};

Split WrittenSplit(const NetProto& net, const LayerProto& layer) {
  if (layer.has_partition_dim()) return SplitOfDim(layer.partition_dim());
  return net.auto_partition() ? Split::kBatch : SplitOfDim(net.partition_dim());
}

}  // namespace

NetSplit PlanTrainingSplit(const JobProto& job, const Topology& topology,
                           const Plan& train, const ParamTable& table) {
  const int workers = topology.workers_per_group;
  if (workers == 1) return Unsplit(train.layers);

  std::vector<Split> wanted(train.layers.size(), Split::kWhole);
  // A user's algorithm sees whole parameters and the gradients of the whole
  // batch.
  if (job.train_one_batch().has_user_alg())
    return SplitNet(train.layers, wanted, workers);

  for (size_t i = 0; i < wanted.size(); ++i)
    wanted[i] = WrittenSplit(job.neuralnet(), *train.layers[i].conf);
  if (job.neuralnet().auto_partition()) {
    wanted = Search(CostModel(job, topology, train, table), train.layers,
                    workers, wanted)
                 .Run();
    // The search may pick a split that a layer does not allow. Falling back
    // here keeps that from being reported as a refused request.
    for (size_t i = 0; i < wanted.size(); ++i) {
      if (!train.layers[i].conf->has_partition_dim())
        wanted[i] = LayerSplit::Of(train.layers[i], wanted[i], workers).split;
    }
  }
  return SplitNet(train.layers, wanted, workers);
}

NetSplit PlanEvaluationSplit(const JobProto& job, const Plan& net,
                             const Plan& train, const NetSplit& training) {
  if (BusyWorkers(training) == 1) return Unsplit(net.layers);
  std::map<std::string_view, Split> by_name;
  std::map<int, Split> by_param;
  for (size_t i = 0; i < train.layers.size(); ++i) {
    if (train.layers[i].is_input) continue;
    by_name[train.layers[i].conf->name()] = training[i].split;
    for (const int param : train.layers[i].params)
      by_param[param] = training[i].split;
  }

  const auto choose = [&](const LayerSummary& layer) {
    const LayerProto& conf = *layer.conf;
    if (!conf.has_partition_dim()) {
      if (by_name.contains(conf.name())) return by_name.at(conf.name());
      if (!layer.params.empty() && by_param.contains(layer.params[0]))
        return by_param.at(layer.params[0]);
    }
    return WrittenSplit(job.neuralnet(), conf);
  };
  std::vector<Split> wanted(net.layers.size());
  std::transform(net.layers.begin(), net.layers.end(), wanted.begin(), choose);
  return SplitNet(net.layers, wanted, BusyWorkers(training));
}

}  // namespace singa
