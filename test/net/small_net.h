// A training net from layer text, with random parameters and one random batch.

#ifndef SINGA_TEST_NET_SMALL_NET_H_
#define SINGA_TEST_NET_SMALL_NET_H_

#include <memory>
#include <string>
#include <vector>

#include "net/compile/make_plan.h"
#include "net/exec/net.h"
#include "proto/job.pb.h"

namespace singa {

// `layer { name: NAME type: TYPE srclayers: ... REST }`.
std::string LayerText(const std::string& name, const std::string& type,
                      const std::vector<std::string>& sources,
                      const std::string& rest = "");

// A dense layer of three logits on `source`, and their loss.
std::string Head(const std::string& source);

// The job of `layers` after an input layer "data".
Job JobOf(const std::string& layers,
          const std::string& fields = "fast_convolution: true");

// A request whose input "data" has `shape` and labels.
PlanRequest RequestOf(const Shape& shape, Phase phase = kTrain);

class SmallNet {
 public:
  // Labels are 0, 1, 2, 0, ... The net recomputes what it must to have an arena
  // of `most_bytes`.
  SmallNet(const std::string& layers, const PlanRequest& request,
           std::unique_ptr<Device> device, const std::string& fields = "",
           int64_t most_bytes = INT64_MAX);

  // Runs one step and returns the sum of the mean losses.
  double Step(int64_t step = 0, float learning_rate = 0);

  [[nodiscard]] std::vector<float> Param(int param) const;
  [[nodiscard]] std::vector<float> AllParams() const;
  void SetParam(int param, const std::vector<float>& values) {
    params_.Write(param, 0, 0, values);
  }

  [[nodiscard]] const ParamTable& table() const { return table_; }
  [[nodiscard]] const Plan& plan() const { return plan_; }
  [[nodiscard]] const std::vector<float>& input() const { return input_; }
  Net& net() { return net_; }

 private:
  Job job_;
  ParamTable table_;
  Plan plan_;
  std::unique_ptr<Device> device_;
  SoloCollective group_;
  ParamStore params_;
  Net net_;
  std::vector<float> input_;
};

// How far `found` is from `wanted`, as a share of how far that is from `start`.
double RelativeError(const std::vector<float>& found,
                     const std::vector<float>& wanted,
                     const std::vector<float>& start);

}  // namespace singa

#endif  // SINGA_TEST_NET_SMALL_NET_H_
