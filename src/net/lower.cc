#include <algorithm>
#include <map>
#include <utility>

#include "layers/setup.h"
#include "net/param_store.h"
#include "net/passes.h"
#include "proto/job.pb.h"

namespace singa {
namespace {

using Storage = TensorPlan::Storage;

// This worker's part of one output of a task.
struct Value {
  Shape shape;
  Layout layout = Layout::kPlain;
  Tensor tensor;
  bool needs_gradient = false;  // Whether a parameter affects the value.
  Tensor other_layout{};        // A reordered copy, made on first use.
  Tensor gradient{};            // The sum so far, in `layout`.
};

class Lowering final : public GroupEmitter {
 public:
  Lowering(WorkerNet net, const PlanRequest& request, const ParamTable& table)
      : tasks_(std::move(net.tasks)),
        request_(request),
        table_(table),
        ports_(tasks_.size()) {
    plan_.layers = std::move(net.layers);
  }

  Plan Run() && {
    for (task_ = 0; task_ < std::ssize(tasks_); ++task_) Forward();
    pass_ = Pass::kBackward;
    for (--task_; request_.phase == kTrain && task_ >= 0; --task_) Backward();
    for (task_ = 0; request_.keep_values && task_ < std::ssize(tasks_);
         ++task_) {
      if (task().is_reshard || task().outputs.empty()) continue;
      const Value& value = values_.at({task_, 0});
      layer().value = Keep(value.tensor);
      layer().gradient = Keep(value.gradient);
    }
    return std::move(plan_);
  }

  Tensor NewMetric(const MetricSpec& spec) override {
    plan_.metrics.push_back({layer().conf->name(), spec, task().part,
                             layer().rows_per_sample(),
                             Keep(New<double>(spec.counts_itself ? 2 : 1))});
    return plan_.metrics.back().total;
  }
  Tensor Constant(std::vector<float> values) override {
    plan_.presets.push_back({Keep(New(std::ssize(values))), std::move(values)});
    return plan_.presets.back().tensor;
  }
  Tensor State(const std::string& name, std::vector<float> first) override {
    if (!states_.contains(name)) {
      states_[name] = Constant(std::move(first));
      plan_.presets.back().is_state = true;
    }
    return states_[name];
  }
  void Call(HostCall call) override { Add(call); }
  void Expose(Tensor values, Tensor labels) override {
    const Shape& shape = layer().inputs[0];
    plan_.outputs.push_back({layer().conf, CountValues(shape) / shape[0],
                             layer().rows_per_sample(), Keep(values),
                             Keep(labels)});
  }
  void Emit(const Operation& operation) override { Add(operation); }
  void SumOverBatch(Tensor sums, int64_t count) override {
    Add(GroupSum{count, sums});
  }
  void EmitSend(const Send& send) override { Add(send); }
  void EmitReceive(const Receive& receive) override { Add(receive); }

 private:
  struct ParamUse {
    Tensor value;
    int first_task = 0;
    Tensor gradient{};  // The sum so far.
  };

  [[nodiscard]] const Task& task() const { return tasks_[task_]; }
  LayerSummary& layer() { return plan_.layers[task().layer]; }
  // traits() and params() are those of the task's layer; a reshard has none.
  const LayerTraits& traits() {
    return task().is_reshard ? reshard_traits_ : layer().traits;
  }
  std::span<const int> params() {
    return task().is_reshard ? std::span<const int>() : layer().params;
  }

  void Add(const auto& work) {
    plan_.program.instructions.push_back({work, task().layer, pass_});
  }
  Tensor NewBytes(int64_t bytes) override { return plan_.program.Add({bytes}); }

  Tensor Keep(Tensor tensor) {
    if (tensor) plan_.program.tensors[tensor.id].storage = Storage::kKept;
    return tensor;
  }

  [[nodiscard]] bool LeavesGradient(int param) const {
    const StoredParam& stored = table_[param];
    return request_.phase == kTrain && stored.trained() &&
           (!request_.local_update ||
            (request_.updates_only_shards && !stored.in_shards()));
  }

  Tensor Reorder(Tensor tensor, const Shape& shape, Layout from, Layout to) {
    if (from == to || shape[0] == 0) return tensor;
    const ImageShape images = ImageShape::Of(shape);
    if (images.channels == 1 || images.pixels() == 1) return tensor;
    Transpose op{images.batch, images.channels, images.pixels(), tensor};
    if (to == Layout::kPlain) std::swap(op.rows, op.columns);
    return Compute(CountValues(shape), op);
  }

  void Accumulate(Tensor& sum, Tensor term, int64_t count) {
    sum = sum && count > 0
              ? Compute(count, Elementwise{.count = count,
                                           .x = term,
                                           .epilogue = {.addend = sum}})
              : term;
  }

  Layout ChooseLayout() {
    using Wants = LayerTraits::Wants;
    const bool has_images = std::any_of(
        task().sources.begin(), task().sources.end(), [&](Edge edge) {
          return values_.at(edge).layout == Layout::kChannelsLast;
        });
    const Wants wants = traits().layout;
    return wants == Wants::kChannelsLast ||
                   (wants == Wants::kEither && has_images)
               ? Layout::kChannelsLast
               : Layout::kPlain;
  }

  void AddInput(Ports& ports) {
    const int64_t rows = task().part.rows;
    const InputSignature& input = request_.inputs.at(layer().conf->name());
    ports.outputs = {Keep(New(CountValues(task().outputs[0])))};
    const Tensor labels =
        input.has_labels ? Keep(New<int32_t>(rows)) : Tensor{};
    values_[{task_, Edge::kLabels}] = {{rows, 1}, Layout::kPlain, labels};
    const Edge as_values{task_, Edge::kLabelValues};
    const bool is_read =
        std::any_of(tasks_.begin(), tasks_.end(), [&](const Task& other) {
          return std::count(other.sources.begin(), other.sources.end(),
                            as_values) > 0;
        });
    const int64_t steps = layer().rows_per_sample();
    const Shape shape{rows, std::max<int64_t>(input.targets, 1)};
    values_[as_values] = {shape, Layout::kPlain,
                          is_read ? Keep(New(CountValues(shape))) : Tensor{}};
    plan_.inputs.push_back(
        {layer().conf,
         {task().part.first / steps, rows / steps, layer().samples},
         ports.outputs[0],
         labels,
         values_[as_values].tensor,
         layer().label_uses,
         layer().index_uses});
  }

  Tensor ParamValue(int param) {
    if (!params_.contains(param)) {
      const int64_t bytes =
          table_[param].CountAt(request_.worker) * kFloatBytes;
      params_[param] = {plan_.program.Add({bytes, Storage::kParam, param}),
                        task_};
      if (LeavesGradient(param) && bytes > 0) Add(ValueNeeded{param});
      if (table_[param].spec.role == ParamRole::kCarriedState)
        plan_.stored_states.push_back(params_[param].value);
    }
    return params_[param].value;
  }

  bool ReadsLabels() { return !task().is_reshard && layer().reads_labels; }
  // The sources that give values, which are all but the labels.
  std::span<const Edge> ValueSources() {
    return std::span(task().sources)
        .first(task().sources.size() - (ReadsLabels() ? 1 : 0));
  }

  void Forward() {
    Ports& ports = ports_[task_];
    ports.layout = ChooseLayout();
    bool needs_gradient = !params().empty();
    for (const Edge edge : ValueSources()) {
      Value& value = values_.at(edge);
      if (value.layout != ports.layout && !value.other_layout)
        value.other_layout =
            Reorder(value.tensor, value.shape, value.layout, ports.layout);
      ports.inputs.push_back(value.layout == ports.layout ? value.tensor
                                                          : value.other_layout);
      needs_gradient |= value.needs_gradient;
    }
    needs_gradient &= !traits().is_loss;
    for (const int param : params()) ports.params.push_back(ParamValue(param));
    if (ReadsLabels()) ports.labels = values_.at(task().sources.back()).tensor;

    if (task().work) {
      task().work->Forward(*this, ports);
    } else {
      AddInput(ports);
    }
    for (int i = 0; i < std::ssize(task().outputs); ++i)
      values_[{task_, i}] = {task().outputs[i], ports.layout, ports.outputs[i],
                             needs_gradient};
    plan_.exchanges_values |= task().is_reshard;

    layer().returns_gradient.resize(layer().sources.size());
    layer().first_row = task().part.first;
  }

  void Backward() {
    const std::span<const Edge> sources = ValueSources();
    Gradients gradients;
    bool reached = traits().is_loss;
    for (int i = 0; i < std::ssize(task().outputs); ++i) {
      gradients.of_outputs.push_back(values_.at({task_, i}).gradient);
      reached |= static_cast<bool>(gradients.of_outputs.back());
    }

    bool needed = !params().empty();
    for (const Edge edge : sources) {
      gradients.wanted.push_back(values_.at(edge).needs_gradient);
      needed |= gradients.wanted.back();
    }
    gradients.of_inputs.resize(sources.size());
    gradients.of_params.resize(params().size());
    if (reached && needed)
      task().work->Backward(*this, ports_[task_], gradients);

    for (size_t i = 0; i < sources.size(); ++i) {
      if (!gradients.wanted[i] || !gradients.of_inputs[i]) continue;
      if (!task().is_reshard) layer().returns_gradient[i] = true;
      Value& value = values_.at(sources[i]);
      Accumulate(value.gradient,
                 Reorder(gradients.of_inputs[i], value.shape,
                         ports_[task_].layout, value.layout),
                 CountValues(value.shape));
    }
    for (size_t i = 0; i < params().size(); ++i) {
      if (!gradients.of_params[i]) continue;
      const int param = params()[i];
      Accumulate(params_[param].gradient, gradients.of_params[i],
                 table_[param].CountAt(request_.worker));
    }
    for (const int param : params()) FinishGradient(param);
  }

  // A tied parameter's gradient is complete once its first use has gone
  // backward.
  void FinishGradient(int param) {
    ParamUse& use = params_[param];
    if (use.first_task != task_ || !use.gradient) return;
    if (LeavesGradient(param)) {
      TensorPlan& tensor = plan_.program.tensors[use.gradient.id];
      tensor = {tensor.bytes, Storage::kParam, param,
                ParamStore::kGradientSlot};
      plan_.gradients[param] = use.gradient;
    }
    Add(GradientReady{param, use.gradient});
    use.gradient = {};
  }

  const std::vector<Task> tasks_;
  const PlanRequest& request_;
  const ParamTable& table_;
  const LayerTraits reshard_traits_;
  Plan plan_;
  int task_ = 0;  // The task being lowered.
  Pass pass_ = Pass::kForward;
  std::map<Edge, Value> values_;
  std::vector<Ports> ports_;  // By task.
  std::map<std::string, Tensor> states_;
  std::map<int, ParamUse> params_;  // By place in the table.
};

}  // namespace

Plan Lower(WorkerNet net, const PlanRequest& request, const ParamTable& table) {
  return Lowering(std::move(net), request, table).Run();
}

}  // namespace singa
