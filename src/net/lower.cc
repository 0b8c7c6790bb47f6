#include <algorithm>
#include <map>

#include "layers/setup.h"
#include "net/param_store.h"
#include "net/passes.h"

namespace singa {
namespace {

using Storage = TensorPlan::Storage;

// One output of a node.
struct Value {
  Shape shape;
  Layout layout = Layout::kPlain;
  Tensor tensor;
  bool needs_gradient = false;  // Whether a parameter affects it.
  Tensor other_layout{};        // Made when a consumer first wants it.
  Tensor gradient{};            // The sum so far, in `layout`.
};

class Lowering final : public Emitter {
 public:
  Lowering(Graph& graph, const PlanRequest& request, const ParamTable& table)
      : graph_(graph),
        request_(request),
        table_(table),
        values_(graph.size()),
        ports_(graph.size()) {}

  Plan Run() && {
    for (node_ = 0; node_ < std::ssize(graph_); ++node_) Forward(graph_[node_]);
    for (--node_; request_.phase == kTrain && node_ >= 0; --node_)
      Backward(graph_[node_]);
    for (size_t i = 0; request_.keep_values && i < graph_.size(); ++i) {
      if (values_[i].empty()) continue;
      plan_.layers[i].value = Keep(values_[i][0].tensor);
      plan_.layers[i].gradient = Keep(values_[i][0].gradient);
    }
    return std::move(plan_);
  }

  Tensor NewMetric(const std::string& name, int64_t rows) override {
    plan_.metrics.push_back(
        {graph_[node_].conf->name(), name, rows, Keep(New<double>(1))});
    return plan_.metrics.back().total;
  }
  Tensor NewState(int64_t samples, int64_t width) override {
    return Keep(New(samples * width));
  }
  void Emit(const Operation& operation) override {
    plan_.program.instructions.push_back({operation, node_});
  }
  void SumOverBatch(Tensor sums, int64_t count) override {
    plan_.program.instructions.push_back({GroupSum{count, sums}, node_});
  }

 private:
  struct ParamUse {
    Tensor value;
    int first_node = 0;
    Tensor gradient{};  // The sum so far.
  };

  Tensor NewBytes(int64_t bytes) override { return plan_.program.Add({bytes}); }

  Tensor Keep(Tensor tensor) {
    if (tensor) plan_.program.tensors[tensor.id].storage = Storage::kKept;
    return tensor;
  }

  [[nodiscard]] bool LeavesGradients() const {
    return request_.phase == kTrain && !request_.local_update;
  }

  Value& ValueOf(Edge edge) { return values_[edge.node][edge.output]; }

  Tensor Reorder(Tensor tensor, const Shape& shape, Layout from, Layout to) {
    const ImageShape images = ImageShape::Of(shape);
    if (from == to || images.channels == 1 || images.pixels() == 1)
      return tensor;
    Transpose op{images.batch, images.channels, images.pixels(), tensor};
    if (to == Layout::kPlain) std::swap(op.rows, op.columns);
    return Compute(CountValues(shape), op);
  }

  void Accumulate(Tensor& sum, Tensor term, int64_t count) {
    sum = sum ? Compute(
                    count,
                    Map{.count = count, .x = term, .epilogue = {.addend = sum}})
              : term;
  }

  Layout LayoutOf(const Node& node) {
    using Wants = LayerTraits::Wants;
    const bool has_images =
        std::any_of(node.sources.begin(), node.sources.end(), [&](Edge edge) {
          return ValueOf(edge).layout == Layout::kChannelsLast;
        });
    const Wants wants = node.traits().layout;
    return wants == Wants::kChannelsLast ||
                   (wants == Wants::kEither && has_images)
               ? Layout::kChannelsLast
               : Layout::kPlain;
  }

  void AddInput(const Node& node, Ports& ports) {
    const InputSignature& input = request_.inputs.at(node.conf->name());
    ports.outputs = {Keep(New(CountValues(node.traits().outputs[0])))};
    input_places_[node_] = plan_.inputs.size();
    plan_.inputs.push_back(
        {node.conf,
         node.part,
         ports.outputs[0],
         input.has_labels ? Keep(New<int32_t>(node.part.rows)) : Tensor{},
         {}});
  }

  Tensor ParamValue(int param) {
    if (!params_.contains(param)) {
      const int64_t bytes =
          CountValues(table_[param].spec.shape) * int64_t{sizeof(float)};
      params_[param] = {plan_.program.Add({bytes, Storage::kParam, param}),
                        node_};
      if (LeavesGradients() && table_[param].trained())
        plan_.program.instructions.push_back({ValueNeeded{param}, node_});
    }
    return params_[param].value;
  }

  void Forward(const Node& node) {
    const LayerTraits& traits = node.traits();
    Ports& ports = ports_[node_];
    ports.layout = LayoutOf(node);
    bool needs_gradient = !node.params.empty();
    for (const Edge edge : node.sources) {
      Value& value = ValueOf(edge);
      if (value.layout != ports.layout && !value.other_layout) {
        value.other_layout =
            Reorder(value.tensor, value.shape, value.layout, ports.layout);
      }
      ports.inputs.push_back(value.layout == ports.layout ? value.tensor
                                                          : value.other_layout);
      needs_gradient |= value.needs_gradient;
    }
    for (const int param : node.params)
      ports.params.push_back(ParamValue(param));
    if (node.label_node >= 0) {
      InputPort& input = plan_.inputs[input_places_.at(node.label_node)];
      input.label_uses.push_back({node.conf->name(), traits.label_classes});
      ports.labels = input.labels;
    }
    if (node.layer) {
      node.layer->Forward(*this, ports);
    } else {
      AddInput(node, ports);
    }
    for (size_t i = 0; i < traits.outputs.size(); ++i) {
      values_[node_].push_back({traits.outputs[i], ports.layout,
                                ports.outputs[i],
                                needs_gradient && !traits.is_loss});
      if (traits.outputs[i][0] != node.part.rows) plan_.mixes_rows = node.conf;
    }
    plan_.layers.push_back({node.conf, traits.outputs, node.params, {}, {}});
  }

  void Backward(const Node& node) {
    Gradients gradients;
    bool reached = node.traits().is_loss;
    for (const Value& value : values_[node_]) {
      gradients.of_outputs.push_back(value.gradient);
      reached |= static_cast<bool>(value.gradient);
    }
    bool needed = !node.params.empty();
    for (const Edge edge : node.sources) {
      gradients.wanted.push_back(ValueOf(edge).needs_gradient);
      needed |= gradients.wanted.back();
    }
    gradients.of_inputs.resize(node.sources.size());
    gradients.of_params.resize(node.params.size());
    if (reached && needed)
      node.layer->Backward(*this, ports_[node_], gradients);

    for (size_t i = 0; i < node.sources.size(); ++i) {
      if (!gradients.wanted[i] || !gradients.of_inputs[i]) continue;
      Value& value = ValueOf(node.sources[i]);
      Accumulate(value.gradient,
                 Reorder(gradients.of_inputs[i], value.shape,
                         ports_[node_].layout, value.layout),
                 CountValues(value.shape));
    }
    for (size_t i = 0; i < node.params.size(); ++i) {
      if (!gradients.of_params[i]) continue;
      Accumulate(params_[node.params[i]].gradient, gradients.of_params[i],
                 CountValues(table_[node.params[i]].spec.shape));
    }
    for (const int param : node.params) HandOver(param);
  }

  // A tied parameter's gradient is whole once its first use has gone backward.
  void HandOver(int param) {
    ParamUse& use = params_[param];
    if (use.first_node != node_ || !use.gradient) return;
    if (LeavesGradients()) {
      TensorPlan& tensor = plan_.program.tensors[use.gradient.id];
      tensor = {tensor.bytes, Storage::kParam, param,
                ParamStore::kGradientSlot};
      plan_.gradients[param] = use.gradient;
    }
    plan_.program.instructions.push_back(
        {GradientReady{param, use.gradient}, node_});
    use.gradient = {};
  }

  Graph& graph_;
  const PlanRequest& request_;
  const ParamTable& table_;
  Plan plan_;
  int node_ = 0;                            // The one being lowered.
  std::vector<std::vector<Value>> values_;  // By node and output.
  std::vector<Ports> ports_;                // By node.
  std::map<int, size_t> input_places_;      // By node, in Plan::inputs.
  std::map<int, ParamUse> params_;          // By place in the table.
};

}  // namespace

Plan Lower(Graph& graph, const PlanRequest& request, const ParamTable& table) {
  return Lowering(graph, request, table).Run();
}

}  // namespace singa
