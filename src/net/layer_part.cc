#include "net/layer_part.h"

#include <vector>

#include "net/reshard.h"
#include "proto/job.pb.h"

namespace singa {
namespace {

// The emitter of a layer's part. It drops the work of a worker without a part.
class PartEmitter final : public Emitter {
 public:
  PartEmitter(Emitter& net, bool has_part, bool has_whole_batch)
      : net_(net), has_part_(has_part), has_whole_batch_(has_whole_batch) {}

  Tensor NewMetric(const MetricSpec& spec) override {
    return net_.NewMetric(spec);
  }
  Tensor Constant(std::vector<float> values) override {
    return has_part_ ? net_.Constant(std::move(values)) : New(0);
  }
  Tensor State(const std::string& name, std::vector<float> first) override {
    return has_part_ ? net_.State(name, std::move(first)) : New(0);
  }
  void Call(HostCall call) override {
    if (has_part_) net_.Call(std::move(call));
  }
  void Expose(Tensor values, Tensor labels) override {
    if (has_part_) net_.Expose(values, labels);
  }
  void Emit(const Operation& operation) override {
    if (has_part_) net_.Emit(operation);
  }
  void SumOverBatch(Tensor sums, int64_t count) override {
    if (has_whole_batch_) return;
    // Two float32 zeros are a float64 zero.
    if (!has_part_) net_.Emit(Elementwise{.count = 2 * count, .out = sums});
    net_.SumOverBatch(sums, count);
  }

 private:
  Tensor NewBytes(int64_t bytes) override { return net_.New<std::byte>(bytes); }

  Emitter& net_;
  bool has_part_;
  bool has_whole_batch_;
};

// Makes the layer with `worker`'s shapes. A worker without a part plans the
// first worker's, and drops the operations.
std::unique_ptr<Layer> MakeSmallerLayer(const Node& node,
                                        const LayerSplit& split, int worker) {
  if (worker >= split.holders) worker = 0;
  LayerSetup setup = node.setup;
  const Sharding sharding = split.Inputs(node.summary);
  for (Shape& input : setup.inputs)
    input = sharding.BlockOf(input, worker).In(input);
  const Shape& whole = node.summary.rows_shape();
  const Block rows = sharding.BlockOf(whole, worker);
  setup.part = {rows.first_row, rows.rows, whole[0]};
  if (split.split == Split::kFeature) {
    const Block block =
        split.Outputs().BlockOf(node.traits().outputs[0], worker);
    setup.first_feature = block.first_feature;
    setup.features = block.features;
  }
  return node.make(setup);
}

class LayerPart final : public Work {
 public:
  LayerPart(const Node& node, const LayerSplit& split,
            const PlanRequest& request, const ParamTable& table)
      : layer_(MakeSmallerLayer(node, split, request.worker)),
        split_(split),
        request_(request),
        has_part_(request.worker < split.holders) {
    for (size_t i = 0; i < node.summary.params.size(); ++i) {
      const ParamSpec& spec = node.traits().params[i];
      const bool stored_whole = !table[node.summary.params[i]].in_shards();
      const bool is_divided =
          split.holders > 1 && (split.split == Split::kFeature ||
                                spec.role == ParamRole::kCarriedState);
      params_.push_back(
          {spec, stored_whole, stored_whole && is_divided && has_part_,
           Shard::Of(spec, request.worker, is_divided ? split.holders : 1)});
    }
  }

  void Forward(GroupEmitter& emitter, Ports& ports) override {
    ports_ = ports;
    for (size_t i = 0; i < params_.size(); ++i) {
      if (!params_[i].is_cut_here) continue;
      const Shard& shard = params_[i].shard;
      ports_.params[i] = emitter.Compute(
          shard.count(), CopyColumns{.rows = shard.rows,
                                     .columns = shard.columns,
                                     .x = ports.params[i],
                                     .x_width = shard.width,
                                     .x_first = shard.first,
                                     .out_width = shard.columns});
    }
    PartEmitter own = EmitterOn(emitter);
    layer_->Forward(own, ports_);
    ports.outputs = ports_.outputs;
    for (size_t i = 0; request_.phase == kTrain && i < params_.size(); ++i)
      ShareStatistic(emitter, params_[i].spec, ports_.params[i],
                     ports.params[i]);
  }

  void Backward(GroupEmitter& emitter, const Ports& /*ports*/,
                Gradients& gradients) override {
    PartEmitter own = EmitterOn(emitter);
    layer_->Backward(own, ports_, gradients);
    for (size_t i = 0; i < params_.size(); ++i) {
      if (Tensor& gradient = gradients.of_params[i])
        gradient = AsStored(emitter, params_[i], gradient);
    }
  }

 private:
  struct Param {
    ParamSpec spec;  // Describes the whole parameter.
    bool stored_whole = true;
    // Whether each step copies the shard out of the whole stored parameter.
    bool is_cut_here = false;
    Shard shard;
  };

  [[nodiscard]] PartEmitter EmitterOn(Emitter& net) const {
    return {net, has_part_, split_.split != Split::kBatch};
  }

  // Every worker keeps all running statistics and states, since a test net may
  // be split in another way, and a checkpoint takes the first worker's.
  void ShareStatistic(GroupEmitter& emitter, const ParamSpec& spec,
                      Tensor moved, Tensor stored) const {
    const std::optional<Reshard> reshard =
        ReshardOfStatistic(spec, split_, request_.workers);
    const Tensor whole = reshard ? Resharder(*reshard, request_.worker)
                                       .Apply(emitter, Layout::kPlain, moved)
                                 : moved;
    if (IsTrained(spec.role) || whole == stored) return;
    const int64_t count = CountValues(spec.shape);
    emitter.Emit(CopyColumns{1, count, whole, count, 0, stored, count, 0});
  }

  // Returns `gradient` in the stored parameter's shape. The group sums the
  // gradient of a replicated parameter, so other workers' parts are 0.
  Tensor AsStored(Emitter& emitter, const Param& param, Tensor gradient) const {
    if (has_part_ && !param.is_cut_here) return gradient;
    if (!param.stored_whole) return {};
    const int64_t count = CountValues(param.spec.shape);
    const Tensor whole = emitter.Compute(count, Elementwise{.count = count});
    if (const Shard& shard = param.shard; has_part_)
      emitter.Emit(CopyColumns{shard.rows, shard.columns, gradient,
                               shard.columns, 0, whole, shard.width,
                               shard.first});
    return whole;
  }

  std::unique_ptr<Layer> layer_;
  LayerSplit split_;
  const PlanRequest& request_;
  bool has_part_;
  std::vector<Param> params_;
  Ports ports_;  // The ports that layer_ sees.
};

}  // namespace

std::unique_ptr<Work> MakeLayerPart(const Node& node, const LayerSplit& split,
                                    const PlanRequest& request,
                                    const ParamTable& table) {
  return std::make_unique<LayerPart>(node, split, request, table);
}

}  // namespace singa
