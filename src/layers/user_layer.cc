// Runs a UserLayer as calls on the host.

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <set>

#include "config/user_types.h"
#include "layers/kinds.h"

namespace singa {
namespace {

LayerDescription Describe(const LayerSetup& setup, UserLayer& layer) {
  try {
    return layer.Setup({setup.job.proto(), setup.conf, setup.phase,
                        setup.inputs, setup.steps, setup.part.first,
                        setup.inputs.empty() ? 0 : setup.part.whole});
  } catch (...) {
    throw setup.Error("", CaughtText());
  }
}

void RequireValidDescription(const LayerSetup& setup,
                             const LayerDescription& layer) {
  const auto require = [&](bool holds, std::string_view problem) {
    if (!holds)
      throw setup.Error("user_type",
                        fmt::format("the Setup of \"{}\" {}",
                                    setup.conf.user_type(), problem));
  };
  const auto is_shape = [](const Shape& shape, size_t least_rank) {
    return shape.size() >= least_rank &&
           std::all_of(shape.begin(), shape.end(),
                       [](int64_t size) { return size > 0; });
  };
  require(layer.output.empty() ||
              (is_shape(layer.output, 2) && layer.output[0] % setup.steps == 0),
          fmt::format("gives the output {}. Give it two or more sizes above 0, "
                      "the first a multiple of unroll_len, or none.",
                      ShapeText(layer.output)));
  require(!layer.output.empty() || !setup.inputs.empty(),
          "gives no output, and the layer has no source. Give it one.");
  for (const Shape& param : layer.params)
    require(is_shape(param, 1),
            fmt::format("gives a param the shape {}. Give it sizes above 0.",
                        ShapeText(param)));
  require(
      setup.written_params <= std::ssize(layer.params),
      fmt::format("has {} params, but the job writes {}. Remove the others.",
                  layer.params.size(), setup.written_params));
  require(layer.label_classes == 0 ||
              (layer.label_classes > 0 && !setup.inputs.empty() &&
               setup.inputs.back()[0] == setup.inputs[0][0]),
          "asks for labels. End its srclayers with an input layer that has one "
          "for each row.");

  std::set<std::string> taken{"",     "step",   "phase",     "group",
                              "time", "layers", "staleness", "max_staleness"};
  for (const MetricDescription& metric : layer.metrics) {
    require(
        taken.insert(metric.name).second &&
            std::all_of(
                metric.name.begin(), metric.name.end(),
                [](char letter) { return letter >= ' ' && letter <= '~'; }),
        fmt::format("names a metric \"{}\". Use printable ASCII, and a name "
                    "that neither metrics.jsonl nor another metric has.",
                    metric.name));
  }
}

// Where a HostCall has the operands that both forward and backward read.
struct OperandIndices {
  static OperandIndices Add(const Ports& ports, HostCall& call) {
    const OperandIndices places{call.operands.size(), ports.inputs.size(),
                                ports.params.size()};
    for (const Tensor input : ports.inputs) call.Add(input, Access::kRead);
    for (const Tensor param : ports.params) call.Add(param, Access::kRead);
    call.Add(ports.labels, Access::kRead);
    return places;
  }

  // Reuses the capacity of `into`, so that a step allocates nothing.
  void Read(const HostArrays& arrays, const StepState& state,
            LayerArrays& into) const {
    into.batch = state.step;
    into.real_rows = state.samples;
    into.inputs.resize(inputs);
    into.params.resize(params);
    size_t place = first;
    for (auto& input : into.inputs) input = arrays.Get(place++);
    for (auto& param : into.params) param = arrays.Get(place++);
    into.labels = arrays.Get<int32_t>(place);
  }

  size_t first = 0, inputs = 0, params = 0;
};

class UserLayerAdapter final : public Layer {
 public:
  UserLayerAdapter(const LayerSetup& setup, std::shared_ptr<UserLayer> layer)
      : name_(setup.conf.name()),
        inputs_(setup.inputs),
        layer_(std::move(layer)),
        description_(Describe(setup, *layer_)) {
    RequireValidDescription(setup, description_);
    traits_ = {.layout = LayerTraits::Wants::kPlain,
               .label_classes = description_.label_classes,
               .is_loss = description_.is_loss,
               // Nothing says that the outputs are not indices.
               .exact_outputs = true};
    if (!description_.splits_by_batch || setup.inputs.empty())
      traits_.why_whole = "its Setup does not set splits_by_batch";
    if (!description_.output.empty()) traits_.outputs = {description_.output};
    traits_.reports = !description_.metrics.empty();
    for (const Shape& shape : description_.params) {
      traits_.params.push_back(
          {.role = shape.size() > 1 ? ParamRole::kWeight : ParamRole::kBias,
           .shape = shape,
           .fan_in = CountValues(shape) / shape[0],
           .suffix = fmt::format("_param{}", traits_.params.size())});
    }
  }

  void Forward(Emitter& emitter, Ports& ports) override {
    HostCall call;
    for (const MetricDescription& metric : description_.metrics)
      call.Add(emitter.NewMetric({metric.name, metric.name, metric.show,
                                  /*counts_itself=*/true}),
               Access::kModify);
    if (!traits_.outputs.empty())
      ports.outputs = {emitter.New(CountValues(traits_.outputs[0]))};
    const size_t output = call.Add(
        ports.outputs.empty() ? Tensor{} : ports.outputs[0], Access::kWrite);
    call.run = [name = name_, layer = layer_, output,
                places = OperandIndices::Add(ports, call), read = LayerArrays(),
                terms = std::vector<MetricTerms>()](
                   const HostArrays& arrays, const StepState& state) mutable {
      places.Read(arrays, state, read);
      terms.assign(output, {});
      CallUser("layer", name,
               [&] { layer->Forward(read, arrays.Get(output), terms); });
      for (size_t i = 0; i < terms.size(); ++i) {
        arrays.Get<double>(i)[0] += terms[i].sum;
        arrays.Get<double>(i)[1] += static_cast<double>(terms[i].count);
      }
    };
    emitter.Call(std::move(call));
  }

  void Backward(Emitter& emitter, const Ports& ports,
                Gradients& gradients) override {
    HostCall call;
    const size_t output = call.Add(
        ports.outputs.empty() ? Tensor{} : ports.outputs[0], Access::kRead);
    const size_t first = call.Add(
        gradients.of_outputs.empty() ? Tensor{} : gradients.of_outputs[0],
        Access::kRead);
    for (size_t i = 0; i < ports.inputs.size(); ++i) {
      if (gradients.wanted[i])
        gradients.of_inputs[i] = emitter.New(CountValues(inputs_[i]));
      call.Add(gradients.of_inputs[i], Access::kWrite);
    }
    for (size_t i = 0; i < ports.params.size(); ++i) {
      gradients.of_params[i] =
          emitter.New(CountValues(traits_.params[i].shape));
      call.Add(gradients.of_params[i], Access::kWrite);
    }
    call.run = [name = name_, layer = layer_, output, first,
                places = OperandIndices::Add(ports, call), read = LayerArrays(),
                written = LayerGradients()](const HostArrays& arrays,
                                            const StepState& state) mutable {
      places.Read(arrays, state, read);
      size_t place = first;
      written.output = arrays.Get(place++);
      written.inputs.resize(places.inputs);
      written.params.resize(places.params);
      for (auto& input : written.inputs) input = arrays.Get(place++);
      for (auto& param : written.params) param = arrays.Get(place++);
      CallUser("layer", name,
               [&] { layer->Backward(read, arrays.Get(output), written); });
    };
    emitter.Call(std::move(call));
  }

 private:
  std::string name_;
  std::vector<Shape> inputs_;
  // Shared with the host calls, which outlive the adapter.
  std::shared_ptr<UserLayer> layer_;
  LayerDescription description_;
};

}  // namespace

std::unique_ptr<Layer> MakeUserLayer(const LayerSetup& setup) {
  const auto& make = FindRegistered(
      setup.job.user_types().layers, setup.job, setup.conf, "user_type",
      setup.conf.user_type(), "type: kInnerProduct");
  std::unique_ptr<UserLayer> layer;
  try {
    layer = make();
  } catch (...) {
    throw setup.Error("", CaughtText());
  }
  if (!layer)
    throw setup.Error(
        "user_type",
        "the function that is registered for it gives no layer. Return one.");
  return std::make_unique<UserLayerAdapter>(setup, std::move(layer));
}

}  // namespace singa
