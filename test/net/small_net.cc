#include "net/small_net.h"

#include <cmath>
#include <utility>

#include "base/random.h"
#include "net/passes/passes.h"

namespace singa {
namespace {

std::vector<float> UniformValues(const std::string& name, int64_t count,
                                 float centre, float half_width) {
  const RandomKey key = RandomKey(7).With(name);
  std::vector<float> values(count);
  for (int64_t i = 0; i < count; ++i)
    values[i] = centre + half_width * (2 * key.Uniform(i) - 1);
  return values;
}

ParamStore StoreFor(const ParamTable& table, const PlanRequest& request,
                    Device& device) {
  const auto& rule = request.local_update;
  ParamStore store(table, rule ? rule->StateCount() : 0, device);
  if (!rule) store.AddGradients();
  return store;
}

Plan Within(int64_t most_bytes, Plan plan) {
  Recompute(most_bytes, plan.program);
  return plan;
}

}  // namespace

std::string LayerText(const std::string& name, const std::string& type,
                      const std::vector<std::string>& sources,
                      const std::string& rest) {
  std::string text = "layer { name: '" + name + "' type: " + type;
  for (const std::string& source : sources)
    text += " srclayers: '" + source + "'";
  return text + " " + rest + " }\n";
}

std::string Head(const std::string& source) {
  return LayerText("scores", "kInnerProduct", {source},
                   "innerproduct_conf { num_output: 3 }") +
         LayerText("loss", "kSoftmaxLoss", {"scores", "data"});
}

Job JobOf(const std::string& layers, const std::string& fields) {
  const std::string data =
      LayerText("data", "kRecordInput", {},
                "store_conf { path: 'unread' batchsize: 1 shape: 1 }");
  return Job::Parse(fields + " neuralnet { " + data + layers + "}", "job.conf");
}

PlanRequest RequestOf(const Shape& shape, Phase phase) {
  PlanRequest request;
  request.phase = phase;
  request.inputs["data"] = {shape, true};
  return request;
}

SmallNet::SmallNet(const std::string& layers, const PlanRequest& request,
                   std::unique_ptr<Device> device, const std::string& fields,
                   int64_t most_bytes)
    : job_(JobOf(layers, "fast_convolution: true " + fields)),
      plan_(Within(most_bytes, MakePlan(job_, request, table_))),
      device_(std::move(device)),
      params_(StoreFor(table_, request, *device_)),
      net_(plan_, params_, *device_, group_) {
  for (int i = 0; i < std::ssize(table_); ++i) {
    const ParamSpec& spec = table_[i].spec;
    const bool positive = spec.role == ParamRole::kScale ||
                          spec.role == ParamRole::kRunningVariance;
    const float half_width =
        spec.role == ParamRole::kWeight
            ? std::sqrt(3 / static_cast<float>(spec.fan_in))
            : 0.3F;
    SetParam(i, UniformValues(table_[i].name, CountValues(spec.shape),
                              positive ? 1 : 0, half_width));
  }
  const Shape& shape = request.inputs.at("data").shape;
  input_ = UniformValues("data", CountValues(shape), 0, 1.5F);
  std::vector<int32_t> labels(shape[0]);
  for (int i = 0; i < shape[0]; ++i) labels[i] = i % 3;
  net_.SetInput(0, input_, labels);
}

double SmallNet::Step(int64_t step, float learning_rate) {
  net_.Run({.step = step, .learning_rate = learning_rate, .updates = step + 1});
  double loss = 0;
  for (size_t i = 0; i < plan_.metrics.size(); ++i) {
    const MetricTotal total = net_.Metric(i);
    if (plan_.metrics[i].spec.name == "loss")
      loss += total.sum / static_cast<double>(total.count);
    net_.SetMetric(i, {});
  }
  return loss;
}

std::vector<float> SmallNet::Param(int param) const {
  std::vector<float> values(CountValues(table_[param].spec.shape));
  params_.Read(param, 0, 0, values);
  return values;
}

std::vector<float> SmallNet::AllParams() const {
  std::vector<float> all;
  for (int param = 0; param < std::ssize(table_); ++param) {
    const std::vector<float> own = Param(param);
    all.insert(all.end(), own.begin(), own.end());
  }
  return all;
}

double RelativeError(const std::vector<float>& found,
                     const std::vector<float>& wanted,
                     const std::vector<float>& start) {
  double error = 0;
  double size = 0;
  for (size_t i = 0; i < start.size(); ++i) {
    error += std::pow(found[i] - wanted[i], 2);
    size += std::pow(wanted[i] - start[i], 2);
  }
  return std::sqrt(error / size);
}

}  // namespace singa
