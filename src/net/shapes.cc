#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "layers/kinds.h"
#include "net/passes.h"

namespace singa {
namespace {

void RequireTensorSize(const LayerSetup& setup, std::string_view what,
                       const Shape& shape) {
  if (CountValues(shape) <= kMaxTensorValues) return;
  throw setup.Error(
      "", fmt::format("its {} has shape {}, above the limit of {} values in a "
                      "tensor. Use a smaller layer or batchsize.",
                      what, ShapeText(shape), kMaxTensorValues));
}

class GraphBuilder {
 public:
  GraphBuilder(const Job& job, const PlanRequest& request)
      : job_(job), request_(request) {
    for (const LayerProto& layer : job.proto().neuralnet().layer()) {
      if (InPhase(layer, kTrain))
        training_layers_.emplace(layer.name(), &layer);
      if (!InPhase(layer, request.phase)) continue;
      for (const std::string& source : layer.srclayers()) ++consumers_[source];
    }
  }

  Graph Build() && {
    for (const LayerProto* layer : LayersOfPhase(job_, request_.phase))
      Add(*layer);
    const bool training = request_.phase == kTrain;
    const auto reports = [&](const Node& node) {
      return node.traits().is_loss ||
             (!training && node.traits().label_classes > 0);
    };
    if (std::none_of(graph_.begin(), graph_.end(), reports)) {
      throw job_.Error(
          job_.proto(), "neuralnet",
          fmt::format(
              "the {} net has no loss, so there is nothing to {}. End it with "
              "kSoftmaxLoss or kEuclideanLoss.",
              Phase_Name(request_.phase), training ? "train" : "report"));
    }
    return std::move(graph_);
  }

 private:
  void Add(const LayerProto& conf) {
    const LayerProto& params_conf = ParamsConf(conf);
    Node node{{job_,
               conf,
               request_.phase,
               {},
               params_conf.param_size(),
               consumers_[conf.name()]},
              &params_conf};
    LayerSetup& setup = node.setup;
    LayerSummary& summary = node.summary;
    summary.conf = &conf;
    for (const std::string& source : conf.srclayers()) {
      const Edge edge = Connect(setup, source);
      summary.sources.push_back(edge);
      setup.inputs.push_back(graph_[edge.node].traits().outputs[edge.output]);
    }
    if (const auto input = request_.inputs.find(conf.name());
        input != request_.inputs.end()) {
      setup.RequireSources(0, "it reads files");
      summary.is_input = true;
      summary.traits = {.outputs = {input->second.shape},
                        .layout = LayerTraits::Wants::kPlain};
    } else {
      if (!setup.inputs.empty())
        setup.part = BatchPart::Of(setup.inputs[0][0], 0, 1);
      summary.traits = MakeLayer(setup)->traits();
    }
    summary.inputs = setup.inputs;
    if (node.traits().label_classes > 0) TakeLabels(setup, summary);
    Check(setup, node.traits());
    places_[conf.name()] = static_cast<int>(graph_.size());
    dealt_.push_back(0);
    graph_.push_back(std::move(node));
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

  Edge Connect(const LayerSetup& setup, const std::string& source) {
    const int node = places_.at(source);
    const LayerTraits& traits = graph_[node].traits();
    if (traits.outputs.empty()) {
      throw setup.Error(
          "srclayers",
          fmt::format("its source \"{}\" is a {}, which only reports and has "
                      "no output. Read an earlier layer.",
                      source, LayerType_Name(graph_[node].setup.conf.type())));
    }
    return {node, traits.deals_outputs ? dealt_[node]++ : 0};
  }

  // Whether the input has labels is for its data to say: see LabelUse.
  void TakeLabels(const LayerSetup& setup, LayerSummary& layer) const {
    layer.sources.back().output = Edge::kLabels;
    layer.inputs.back() = {layer.inputs.back()[0], 1};
    const std::string& source =
        graph_[layer.sources.back().node].setup.conf.name();
    if (!request_.inputs.contains(source)) {
      throw setup.Error(
          "srclayers",
          fmt::format("its second source \"{}\" is not an input layer, so it "
                      "has no labels. "
                      "List the scores first, then the input layer.",
                      source));
    }
  }

  void Check(const LayerSetup& setup, const LayerTraits& traits) const {
    if (traits.params.empty() && setup.conf.param_size() > 0) {
      throw setup.Error("param",
                        fmt::format("{} has no parameters. Remove the param.",
                                    LayerType_Name(setup.conf.type())));
    }
    for (const ParamSpec& param : traits.params)
      RequireTensorSize(setup, "parameter", param.shape);
    for (const Shape& output : traits.outputs) {
      RequireTensorSize(setup, "output", output);
      if (request_.short_batches && !setup.inputs.empty() &&
          output[0] != setup.inputs[0][0]) {
        throw setup.Error(
            "", fmt::format("it turns a batch of {} into one of {}, so -1 "
                            "steps cannot count each sample once. "
                            "Give a number of steps.",
                            setup.inputs[0][0], output[0]));
      }
    }
  }

  const Job& job_;
  const PlanRequest& request_;
  std::map<std::string_view, const LayerProto*> training_layers_;
  std::map<std::string_view, int> consumers_;
  std::map<std::string_view, int> places_;
  std::vector<int> dealt_;  // By node: the outputs that consumers have taken.
  Graph graph_;
};

}  // namespace

Graph InferShapes(const Job& job, const PlanRequest& request) {
  return GraphBuilder(job, request).Build();
}

}  // namespace singa
