// A user's program. Most of its types do what a built-in one does.
//
// The variable FAULT of the environment names a place where it goes wrong.

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <stdexcept>

#include "options.pb.h"
#include "singa/driver.h"

namespace api {
namespace {

using singa::LayerArrays;
using singa::LayerContext;
using singa::LayerDescription;
using singa::LayerGradients;
using singa::MetricTerms;
using singa::TrainingStep;

constexpr int kFaultyStep = 7;

bool Faulty(std::string_view place) {
  const char* fault = std::getenv("FAULT");
  return fault != nullptr && place == fault;
}

// After "odd ", what is thrown is no std::exception.
void MayThrow(const std::string& place, bool is_due = true) {
  if (is_due && Faulty(place)) throw std::logic_error("trouble in " + place);
  if (is_due && Faulty("odd " + place)) throw 42;
}

class Dense final : public singa::UserLayer {
 public:
  Dense() { MayThrow("constructor"); }

  LayerDescription Setup(const LayerContext& context) override {
    MayThrow("setup");
    const LayerOptions& options = context.conf.GetExtension(layer);
    const singa::Dimensions& input = context.inputs.at(0);
    rows_ = input[0];
    for (size_t axis = 1; axis < input.size(); ++axis) width_ *= input[axis];
    outputs_ = options.outputs();
    trains_ = context.phase == singa::kTrain;
    is_last_ = context.first_row + rows_ == context.batch_rows;
    return {.output = {rows_, outputs_},
            .params = {{outputs_, width_}, {outputs_}},
            .splits_by_batch = options.splits()};
  }

  void Forward(const LayerArrays& arrays, std::span<float> output,
               std::span<MetricTerms> /*metrics*/) override {
    MayThrow("forward", IsDue(arrays));
    MayThrow("evaluation", is_last_ && !trains_ && arrays.batch == 2);
    for (int64_t i = 0; i < rows_ * outputs_; ++i) {
      const int64_t row = i / outputs_, unit = i % outputs_;
      output[i] = arrays.params[1][unit];
      for (int64_t k = 0; k < width_; ++k)
        output[i] += arrays.inputs[0][row * width_ + k] *
                     arrays.params[0][unit * width_ + k];
    }
  }

  void Backward(const LayerArrays& arrays, std::span<const float> /*output*/,
                const LayerGradients& gradients) override {
    MayThrow("backward", IsDue(arrays));
    for (int64_t i = 0; i < rows_ * outputs_; ++i) {
      const int64_t row = i / outputs_, unit = i % outputs_;
      const float dy = gradients.output[i];
      gradients.params[1][unit] += dy;
      for (int64_t k = 0; k < width_; ++k) {
        gradients.params[0][unit * width_ + k] +=
            dy * arrays.inputs[0][row * width_ + k];
        if (!gradients.inputs[0].empty())
          gradients.inputs[0][row * width_ + k] +=
              dy * arrays.params[0][unit * width_ + k];
      }
    }
  }

 private:
  // Only one worker of a group fails.
  [[nodiscard]] bool IsDue(const LayerArrays& arrays) const {
    return is_last_ && trains_ && arrays.batch == kFaultyStep;
  }

  int64_t rows_ = 0, width_ = 1, outputs_ = 0;
  bool trains_ = false, is_last_ = false;
};

class SoftmaxLoss final : public singa::UserLayer {
 public:
  LayerDescription Setup(const LayerContext& context) override {
    classes_ = context.inputs.at(0)[1];
    batch_rows_ = context.batch_rows;
    const auto show = [](double mean) {
      MayThrow("show");
      return mean;
    };
    return {.metrics = {{"loss"}, {context.job.GetExtension(metric), show}},
            .is_loss = true,
            .label_classes = classes_,
            .splits_by_batch = context.conf.GetExtension(layer).splits()};
  }

  void Forward(const LayerArrays& arrays, std::span<float> /*output*/,
               std::span<MetricTerms> metrics) override {
    const int64_t rows = std::min(std::ssize(arrays.labels), arrays.real_rows);
    for (int64_t row = 0; row < rows; ++row) {
      const auto logits = arrays.inputs[0].subspan(row * classes_, classes_);
      const float right = logits[arrays.labels[row]];
      metrics[0].sum += LogSumExp(logits) - right;
      metrics[1].sum +=
          right == *std::max_element(logits.begin(), logits.end());
      for (MetricTerms& terms : metrics) ++terms.count;
    }
  }

  void Backward(const LayerArrays& arrays, std::span<const float> /*output*/,
                const LayerGradients& gradients) override {
    for (int64_t row = 0; row < std::ssize(arrays.labels); ++row) {
      const auto logits = arrays.inputs[0].subspan(row * classes_, classes_);
      for (int64_t k = 0; k < classes_; ++k)
        gradients.inputs[0][row * classes_ + k] =
            (std::exp(logits[k] - LogSumExp(logits)) -
             (k == arrays.labels[row])) /
            batch_rows_;
    }
  }

 private:
  static double LogSumExp(std::span<const float> logits) {
    double total = 0;
    for (const double logit : logits) total += std::exp(logit);
    return std::log(total);
  }

  int64_t classes_ = 0, batch_rows_ = 0;
};

void Adam(const singa::UpdaterProto& conf, const singa::UpdateArrays& arrays) {
  MayThrow("updater", arrays.updates > kFaultyStep);
  const double first = conf.GetExtension(beta);
  const double second = 0.99F;
  for (size_t i = 0; i < arrays.values.size(); ++i) {
    const double gradient = arrays.gradient[i];
    arrays.h[i] = first * arrays.h[i] + (1 - first) * gradient;
    arrays.v[i] = second * arrays.v[i] + (1 - second) * gradient * gradient;
    const double mean = arrays.h[i] / (1 - std::pow(first, arrays.updates));
    const double square = arrays.v[i] / (1 - std::pow(second, arrays.updates));
    arrays.values[i] -= arrays.rate * mean / (std::sqrt(square) + conf.delta());
  }
}

double Halving(const singa::LRGenProto& conf, int64_t step) {
  MayThrow("schedule", step == kFaultyStep);
  if (Faulty("rate") && step == kFaultyStep) return NAN;
  return conf.base_lr() *
         std::exp2(static_cast<double>(-step) / conf.GetExtension(half_life));
}

float UniformInit(const singa::ParamGenProto& conf,
                  const singa::ParamElement& element) {
  MayThrow("initialiser", element.index == 5);
  return conf.GetExtension(bound) * (2 * element.uniform - 1);
}

void Plain(const singa::AlgProto& /*conf*/, TrainingStep& step) {
  if (step.step() == kFaultyStep) {
    MayThrow("algorithm");
    if (Faulty("idle")) return;
    if (Faulty("early")) step.SetGradient("b2", step.Gradient("b2"));
    if (Faulty("name")) step.SetValues("w22", {});
    if (Faulty("size")) step.SetValues("b2", {});
  }
  step.ComputeGradients();
}

void RetryOnError(const singa::AlgProto& /*conf*/, TrainingStep& step) {
  try {
    step.ComputeGradients();
  } catch (const std::exception&) {
    step.ComputeGradients();
  }
}

// Adds the gradient here to the gradient one step of descent further on.
void TwoPasses(const singa::AlgProto& conf, TrainingStep& step) {
  const double loss = step.ComputeGradients();
  std::vector<std::vector<float>> gradients;
  for (const std::string& param : step.params()) {
    const auto& gradient = gradients.emplace_back(step.Gradient(param));
    std::vector<float> values = step.Values(param);
    for (size_t i = 0; i < values.size(); ++i)
      values[i] -= conf.GetExtension(stride) * gradient[i];
    step.SetValues(param, values);
  }
  if (step.ComputeGradients() >= loss)
    throw std::runtime_error("the loss did not fall");
  for (size_t param = 0; param < gradients.size(); ++param) {
    std::vector<float> sum = step.Gradient(step.params()[param]);
    for (size_t i = 0; i < sum.size(); ++i) sum[i] += gradients[param][i];
    step.SetGradient(step.params()[param], sum);
  }
}

}  // namespace
}  // namespace api

int main(int argc, char** argv) {
  singa::Driver driver;
  driver.RegisterLayer<api::Dense>("dense");
  driver.RegisterLayer<api::SoftmaxLoss>("softmax");
  driver.RegisterUpdater("adam", 2, api::Adam);
  driver.RegisterUpdater("twin", 2, api::Adam);
  driver.RegisterSchedule("halving", api::Halving);
  driver.RegisterInitializer("even", api::UniformInit);
  driver.RegisterAlgorithm("plain", api::Plain);
  driver.RegisterAlgorithm("heedless", api::RetryOnError);
  driver.RegisterAlgorithm("two passes", api::TwoPasses);
  return driver.Run(argc, argv);
}
