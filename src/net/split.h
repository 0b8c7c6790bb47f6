// How the layers of a net are divided among the workers of a group, and what
// follows from that for values and parameters.

#ifndef SINGA_NET_SPLIT_H_
#define SINGA_NET_SPLIT_H_

#include <optional>
#include <string_view>
#include <vector>

#include "net/layer_summary.h"
#include "net/param_table.h"
#include "net/sharding.h"

namespace singa {

enum class Split { kBatch, kFeature, kWhole };

// The split that a written partition_dim asks for.
Split SplitOfDim(int partition_dim);
// "batch", "feature" or "whole".
std::string_view SplitName(Split split);

struct LayerSplit {
  // The nearest to `wanted` that `layer` allows.
  static LayerSplit Of(const LayerSummary& layer, Split wanted, int workers);

  // Where the layer makes its outputs, and where it needs its inputs.
  [[nodiscard]] Sharding Outputs() const;
  [[nodiscard]] Sharding Inputs(const LayerSummary& layer) const;

  Split split = Split::kWhole;
  int holders = 1;  // The workers that compute some of it: the first ones.
  int64_t samples = 1;
  // For an input layer: each holder reads the whole batch.
  bool copied = false;
  std::string_view reason{};  // Why it is not split as wanted, if it is not.
};
using NetSplit = std::vector<LayerSplit>;  // By place in the net.

// `wanted` is by place in the net. Every worker can read any sample, so input
// layers follow those that read their values.
NetSplit SplitNet(const std::vector<LayerSummary>& layers,
                  const std::vector<Split>& wanted, int workers);

// For one worker.
NetSplit Unsplit(const std::vector<LayerSummary>& layers);

// The workers that have something to do: the first ones.
int BusyWorkers(const NetSplit& splits);

// The way of one input of layer number `reader`, unless it is where it is
// needed.
std::optional<Reshard> ReshardOf(const std::vector<LayerSummary>& layers,
                                 const NetSplit& splits, int reader, int input);

// The way of the running statistics or the state of a training layer to all
// `workers`, unless each has them. `spec` is one of them.
std::optional<Reshard> ReshardOfStatistic(const ParamSpec& spec,
                                          const LayerSplit& split, int workers);

// Finds the parameters that can be kept in shards: those whose uses all cut
// them alike.
class ShardFinder {
 public:
  explicit ShardFinder(const ParamTable& table)
      : table_(table), holders_(table.size(), kUnused) {}

  void AddNet(const std::vector<LayerSummary>& layers, const NetSplit& splits);
  // As in StoredParam.
  [[nodiscard]] int HoldersOf(int param) const {
    return std::max(holders_[param], 0);
  }

 private:
  static constexpr int kUnused = -1;

  const ParamTable& table_;
  std::vector<int> holders_;
};

}  // namespace singa

#endif  // SINGA_NET_SPLIT_H_
