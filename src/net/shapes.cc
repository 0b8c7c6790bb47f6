#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <optional>

#include "layers/kinds.h"
#include "net/graph_checks.h"
#include "net/passes.h"
#include "net/unrolling.h"

namespace singa {
namespace {

// What a name in srclayers stands for.
struct Source {
  const LayerProto* conf = nullptr;
  Edge values;
  Shape shape;  // Empty if it has no output.
  int64_t steps = 1;
  // An input layer, a kLabel and a kRNNLabel have labels, those of node
  // `input`. A layer that passes on their values has only `input`.
  std::optional<Edge> labels{};
  int input = -1;
  bool values_are_labels = false;
};

// One input of a layer, before its wiring is in the graph.
struct Input {
  Source source;
  TimeWiring wiring;
};

bool GivesLabels(const LayerProto& layer) {
  return !layer.has_user_type() &&
         (layer.type() == kLabel || layer.type() == kRNNLabel);
}

// Whether its output is its one source, if it has any.
bool PassesOn(const LayerProto& layer) {
  constexpr std::array kTypes{kSplit, kBridgeSrc, kBridgeDst, kDummy,
                              kRNNDummy};
  return !layer.has_user_type() &&
         std::count(kTypes.begin(), kTypes.end(), layer.type()) > 0;
}

// Whether it only moves values, so that indices stay indices.
bool OnlyCopies(const LayerProto& layer) {
  return PassesOn(layer) ||
         (!layer.has_user_type() &&
          (layer.type() == kSlice || layer.type() == kConcate));
}

class GraphBuilder {
 public:
  GraphBuilder(const Job& job, const PlanRequest& request)
      : job_(job),
        request_(request),
        layers_(
            LayersOfPhase(job, request.generates ? kTrain : request.phase)) {
    for (const LayerProto& layer : job.proto().neuralnet().layer()) {
      if (InPhase(layer, kTrain))
        training_layers_.emplace(layer.name(), &layer);
    }
    carries_state_ =
        request.generates || (job.proto().neuralnet().carry_state() &&
                              (request.phase != kTrain ||
                               job.proto().cluster().nworker_groups() == 1));
    for (const LayerProto* layer : layers_) {
      for (const std::string& source : layer->srclayers()) ++consumers_[source];
      if (!IsFedBack(*layer, request.phase)) continue;
      ++consumers_[layer->rnn_dummy_conf().dynamic_srclayer()];
      carries_state_ = true;
    }
  }

  Graph Build() && {
    for (const LayerProto* layer : layers_) {
      if (const auto input = request_.inputs.find(layer->name());
          input != request_.inputs.end()) {
        AddInput(*layer, input->second);
      } else {
        GivesLabels(*layer) ? AddLabels(*layer) : AddLayer(*layer);
      }
    }
    for (const LayerProto* layer : layers_) {
      if (IsFedBack(*layer, request_.phase)) AddFeedback(*layer);
    }
    RequireEnd(job_, request_, graph_);
    // Contrastive divergence trains nothing else.
    for (Node& node : graph_)
      node.summary.traits.is_loss &=
          !node.setup.frozen || node.setup.conf.type() == kRBMHid;
    return std::move(graph_);
  }

 private:
  Node NewNode(const LayerProto& conf) {
    const LayerProto& params_conf = ParamsConf(conf);
    Node node{{job_,
               conf,
               request_.phase,
               {},
               params_conf.param_size(),
               consumers_[conf.name()]},
              &params_conf,
              MakeLayer};
    LayerSetup& setup = node.setup;
    setup.steps = request_.generates || IsFedBack(conf, request_.phase)
                      ? 1
                      : StepsOf(job_.proto().neuralnet(), conf);
    setup.frozen = request_.phase == kTrain && job_.is_contrastive();
    setup.carries_state = carries_state_;
    setup.vocabulary = request_.vocabulary;
    if (const auto mean = request_.means.find(conf.name());
        mean != request_.means.end())
      setup.mean = mean->second;
    node.summary.conf = &conf;
    return node;
  }

  // A test layer borrows the parameters of its namesake in training, by
  // position.
  [[nodiscard]] const LayerProto& ParamsConf(const LayerProto& conf) const {
    const auto found = training_layers_.find(conf.name());
    if (found == training_layers_.end()) return conf;
    return found->second->type() == conf.type() ||
                   found->second->param_size() > 0
               ? *found->second
               : conf;
  }

  void AddInput(const LayerProto& conf, const InputSignature& input) {
    Node node = NewNode(conf);
    node.setup.sources.assign(conf.srclayers().begin(), conf.srclayers().end());
    node.setup.RequireSources(0, "it reads files");
    node.setup.steps = input.steps;
    node.summary.is_input = true;
    node.summary.traits = {.outputs = {input.shape},
                           .layout = LayerTraits::Wants::kPlain,
                           .exact_outputs = true};
    const int place = Add(std::move(node), input.steps);
    sources_[conf.name()] = {
        &conf, {place, 0}, input.shape, input.steps, Edge{place, Edge::kLabels},
        place};
  }

  // Such a layer is only another name for its source's labels.
  void AddLabels(const LayerProto& conf) {
    Node node = NewNode(conf);
    const std::vector<Input> inputs = Connect(node.setup);
    node.setup.RequireSources(1, "the input layer that has the labels");
    RequireFittingTraits(node.setup, {});
    Input input = inputs[0];
    Source labels{&conf,
                  {},
                  {node.setup.inputs[0][0], 1},
                  node.setup.steps,
                  WireLabels(node.setup, input, 0),
                  input.source.input,
                  true};
    if (!input.source.values_are_labels)
      input.source.values = {input.source.input, Edge::kLabelValues};
    input.source.shape = {input.source.shape[0], 1};
    labels.values =
        Wire(conf, input.source.values, input.source.shape, input.wiring);
    sources_[conf.name()] = labels;
  }

  void AddLayer(const LayerProto& conf) {
    Node node = NewNode(conf);
    std::vector<Input> inputs = Connect(node.setup);
    const bool gives_scores =
        request_.generates && IsSoftmaxLoss(conf) && inputs.size() == 2;
    if (gives_scores) {
      inputs.pop_back();
      node.setup.sources.pop_back();
      node.setup.inputs.pop_back();
      node.make = MakeOutput;
      Finish(node, inputs);
      node.make = MakeSoftmax;  // For the layers that read the loss.
    }
    const int64_t steps = node.setup.steps;
    const int place = Finish(std::move(node), inputs);
    const std::vector<Shape>& outputs = graph_[place].traits().outputs;
    Source& own = sources_[conf.name()];
    own = {&conf, {place, 0}, outputs.empty() ? Shape() : outputs[0], steps};
    if (inputs.empty() || !PassesOn(conf)) return;
    own.input = inputs[0].source.input;
    own.values_are_labels = inputs[0].source.values_are_labels;
  }

  void AddFeedback(const LayerProto& dummy) {
    Node node = NewNode(dummy);
    const std::string& name = dummy.rnn_dummy_conf().dynamic_srclayer();
    if (!sources_.contains(name)) {
      throw node.setup.Error("rnn_dummy_conf",
                             fmt::format("its dynamic_srclayer \"{}\" is not a "
                                         "layer of the {} net. Name one.",
                                         name, Phase_Name(request_.phase)));
    }
    const Source source = Take(node.setup, name);
    const Input input{source, {source.steps, {source.steps - 1}}};
    Offer(input, node.setup);
    node.make = MakeFeedback;
    node.summary.purpose = "feedback";
    Finish(std::move(node), {input});
  }

  // Gives `setup` the names and shapes of its inputs.
  std::vector<Input> Connect(LayerSetup& setup) {
    std::vector<Input> inputs;
    for (int index = 0; index < setup.conf.srclayers_size(); ++index) {
      if (IsWayBack(job_, setup.conf, index)) continue;
      const Source source = Take(setup, setup.conf.srclayers(index));
      for (TimeWiring& wiring : WireSource(setup, index, source.steps,
                                           source.conf->type() == kCharRNN)) {
        inputs.push_back({source, std::move(wiring)});
        Offer(inputs.back(), setup);
      }
    }
    return inputs;
  }

  Source Take(const LayerSetup& setup, const std::string& name) {
    Source& source = sources_.at(name);
    if (source.shape.empty()) {
      throw setup.Error(
          "srclayers",
          fmt::format("its source \"{}\" is a {}, which only reports and has "
                      "no output. Read an earlier layer.",
                      name, TypeName(*source.conf)));
    }
    Source taken = source;
    if (graph_[source.values.node].traits().deals_outputs)
      ++source.values.output;
    return taken;
  }

  void Offer(const Input& input, LayerSetup& setup) const {
    const LayerProto& source = *input.source.conf;
    setup.sources.push_back(source.name());
    setup.inputs.push_back(input.wiring.ShapeOf(input.source.shape));
    if (setup.inputs.size() > 1) return;
    setup.part = BatchPart::Of(setup.inputs[0][0], 0, 1);
    setup.first_source = &source;
    if (input.wiring.is_direct())
      setup.first_source_params =
          std::ssize(graph_[input.source.values.node].traits().params);
    if (source.type() == kRNNDummy && source.rnn_dummy_conf().integer() &&
        source.rnn_dummy_conf().high() <= kMostIndices)
      setup.vocabulary = std::max<int64_t>(
          std::llround(std::ceil(source.rnn_dummy_conf().high())), 0);
  }

  // Makes the layer, which says what it needs of each source, and wires that.
  int Finish(Node node, const std::vector<Input>& inputs) {
    const LayerSetup& setup = node.setup;
    LayerSummary& summary = node.summary;
    summary.traits = node.make(setup)->traits();
    const LayerTraits& traits = summary.traits;
    RequireFittingTraits(setup, traits);
    summary.inputs = setup.inputs;
    summary.reads_labels = traits.label_classes > 0;
    for (size_t i = 0; i < inputs.size() - (summary.reads_labels ? 1 : 0); ++i)
      summary.sources.push_back(Wire(setup.conf, inputs[i].source.values,
                                     inputs[i].source.shape, inputs[i].wiring));

    if (summary.reads_labels) {
      summary.sources.push_back(
          WireLabels(setup, inputs.back(), traits.label_classes));
      summary.inputs.back() = {setup.inputs.back()[0], 1};
    } else if (traits.writes_output && IsLabelledInput(inputs[0])) {
      summary.reads_labels = true;
      summary.sources.push_back(WireLabels(setup, inputs[0], 0));
      summary.inputs.push_back({setup.inputs[0][0], 1});
    }
    if (traits.index_limit > 0)
      ReadAsIndices(setup, inputs[0], traits.index_limit);
    if (OnlyCopies(setup.conf)) {
      summary.traits.exact_outputs |=
          std::any_of(inputs.begin(), inputs.end(), [&](const Input& input) {
            return graph_[input.source.values.node].traits().exact_outputs;
          });
    }

    const int64_t samples =
        inputs.empty() ? 0 : inputs[0].source.shape[0] / inputs[0].source.steps;
    const auto differs = [&](const Input& input) {
      return input.source.shape[0] / input.source.steps != samples;
    };
    if (std::any_of(inputs.begin(), inputs.end(), differs) ||
        (!inputs.empty() && !KeepsSamples(setup, traits, request_)))
      summary.traits.why_whole = kMixesSamples;
    const int64_t steps = setup.steps;
    return Add(std::move(node), steps);
  }

  // If they come from a file, it is for its data to say whether they fit.
  void ReadAsIndices(const LayerSetup& setup, const Input& input,
                     int64_t limit) {
    const Source& source = input.source;
    if (LeavesGaps(input.wiring)) {
      throw setup.Error(
          "srclayers",
          fmt::format("it needs an index of \"{}\" for each time step. Write "
                      "the shift or unroll_conn_type in the layer after it.",
                      source.conf->name()));
    }
    if (source.input < 0) return;
    LayerSummary& data = graph_[source.input].summary;
    (source.values_are_labels ? data.label_uses : data.index_uses)
        .push_back({setup.conf.name(), limit});
  }

  [[nodiscard]] bool IsLabelledInput(const Input& input) const {
    const auto found = request_.inputs.find(input.source.conf->name());
    return found != request_.inputs.end() && found->second.has_labels &&
           !LeavesGaps(input.wiring);
  }

  static bool LeavesGaps(const TimeWiring& wiring) {
    return wiring.joins || std::count(wiring.picks.begin(), wiring.picks.end(),
                                      TimeWiring::kZeros) > 0;
  }

  // Whether the input has labels, and below `classes` unless that is 0, is for
  // its data to say: see ValueUse.
  Edge WireLabels(const LayerSetup& setup, const Input& input,
                  int64_t classes) {
    const Source& source = input.source;
    if (!source.labels) {
      throw setup.Error(
          "srclayers",
          fmt::format("its {}source \"{}\" is not an input layer, so it has no "
                      "labels. List {}the input layer.",
                      classes > 0 ? "second " : "", source.conf->name(),
                      classes > 0 ? "the scores first, then " : ""));
    }
    if (LeavesGaps(input.wiring)) {
      throw setup.Error(
          "srclayers",
          fmt::format(
              "it needs one label of \"{}\" for each time step. For that "
              "source, write no shift, and unroll_conn_type kUnrollOneToOne.",
              source.conf->name()));
    }
    graph_[source.input].summary.label_uses.push_back(
        {setup.conf.name(), classes > 0 ? classes : INT32_MAX});
    return Wire(setup.conf, *source.labels, {source.shape[0], 1}, input.wiring);
  }

  Edge Wire(const LayerProto& reader, Edge source, const Shape& shape,
            const TimeWiring& wiring) {
    if (wiring.is_direct()) return source;
    Node node = NewNode(reader);
    node.make = [wiring, exact = graph_[source.node].traits().exact_outputs](
                    const LayerSetup& setup) {
      return MakeTimeWiring(wiring, setup.inputs[0], exact);
    };
    node.setup.inputs = {shape};
    node.setup.part = BatchPart::Of(shape[0], 0, 1);
    node.summary.traits = node.make(node.setup)->traits();
    RequireTensorSize(node.setup, "input", node.traits().outputs[0]);
    node.summary.sources = {source};
    node.summary.inputs = {shape};
    node.summary.purpose = "time steps";
    return {Add(std::move(node), wiring.source_steps), 0};
  }

  // `steps` are those of the value whose rows it works on.
  int Add(Node node, int64_t steps) {
    if (node.summary.is_input) RequireFittingTraits(node.setup, node.traits());
    node.summary.samples = node.summary.rows_shape()[0] / steps;
    graph_.push_back(std::move(node));
    return static_cast<int>(graph_.size()) - 1;
  }

  const Job& job_;
  const PlanRequest& request_;
  std::vector<const LayerProto*> layers_;
  bool carries_state_ = false;
  std::map<std::string_view, const LayerProto*> training_layers_;
  std::map<std::string_view, int> consumers_;
  std::map<std::string_view, Source> sources_;
  Graph graph_;
};

}  // namespace

Graph InferShapes(const Job& job, const PlanRequest& request) {
  return GraphBuilder(job, request).Build();
}

}  // namespace singa
