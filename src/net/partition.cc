#include <map>
#include <utility>

#include "net/layer_part.h"
#include "net/passes.h"
#include "net/reshard.h"

namespace singa {
namespace {

class Partitioner {
 public:
  Partitioner(const Graph& graph, const PlanRequest& request,
              const ParamTable& table)
      : graph_(graph),
        request_(request),
        table_(table),
        splits_(request.splits) {
    for (const Node& node : graph) net_.layers.push_back(node.summary);
    if (splits_.empty()) splits_ = Unsplit(net_.layers);
  }

  WorkerNet Run() && {
    for (int layer = 0; layer < std::ssize(graph_); ++layer) AddLayer(layer);
    return std::move(net_);
  }

 private:
  void AddLayer(int layer) {
    const LayerSummary& summary = net_.layers[layer];
    const LayerSplit& split = splits_[layer];
    Task task = TaskOf(layer);
    for (int input = 0; input < std::ssize(summary.sources); ++input)
      task.sources.push_back(Fetch(layer, input));
    for (const Shape& output : summary.traits.outputs)
      task.outputs.push_back(Own(split.Outputs(), output));
    if (!summary.is_input)
      task.work = MakeLayerPart(graph_[layer], split, request_, table_);
    places_.push_back(Add(std::move(task)));
  }

  // Returns the edge that gives `layer` its `input`, resharded if necessary.
  // Layers that need the same sharding of a value share one reshard.
  Edge Fetch(int layer, int input) {
    const Edge source = net_.layers[layer].sources[input];
    const Edge made{places_[source.node], source.output};
    const std::optional<Reshard> reshard =
        ReshardOf(net_.layers, splits_, layer, input);
    if (!reshard) return made;
    const auto [entry, is_new] =
        reshard_tasks_.try_emplace({source, reshard->to});
    if (is_new) {
      Task task = TaskOf(layer);
      task.work = std::make_unique<Resharder>(*reshard, request_.worker);
      task.is_reshard = true;
      task.sources = {made};
      task.outputs = {Own(reshard->to, reshard->shape)};
      entry->second = Add(std::move(task));
    }
    return {entry->second, 0};
  }

  [[nodiscard]] Task TaskOf(int layer) const {
    const LayerSummary& summary = net_.layers[layer];
    const Shape& shape = summary.rows_shape();
    const Block block =
        splits_[layer].Inputs(summary).BlockOf(shape, request_.worker);
    Task task;
    task.layer = layer;
    task.part = {block.first_row, block.rows, shape[0]};
    return task;
  }

  [[nodiscard]] Shape Own(const Sharding& sharding, const Shape& whole) const {
    return sharding.BlockOf(whole, request_.worker).In(whole);
  }

  int Add(Task task) {
    net_.tasks.push_back(std::move(task));
    return static_cast<int>(net_.tasks.size()) - 1;
  }

  const Graph& graph_;
  const PlanRequest& request_;
  const ParamTable& table_;
  NetSplit splits_;
  WorkerNet net_;
  std::vector<int> places_;  // Each layer's index among the tasks.
  std::map<std::pair<Edge, Sharding>, int> reshard_tasks_;
};

}  // namespace

WorkerNet Partition(const Graph& graph, const PlanRequest& request,
                    const ParamTable& table) {
  return Partitioner(graph, request, table).Run();
}

}  // namespace singa
