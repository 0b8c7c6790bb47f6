// Runs a plan on a device. A step allocates nothing.

#ifndef SINGA_NET_NET_H_
#define SINGA_NET_NET_H_

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "net/param_store.h"
#include "net/param_traffic.h"
#include "net/peer_link.h"
#include "net/plan.h"
#include "tensor/collective.h"
#include "tensor/device.h"

namespace singa {

// A metric's terms since it was last reset. The mean is sum / count.
struct MetricTotal {
  double sum = 0;
  int64_t count = 0;
};

class Net {
 public:
  // All must outlive the net. A training net without a local update needs
  // gradients in `params`, and tells `traffic` of them if there is one. A plan
  // that exchanges values needs `peers`.
  Net(const Plan& plan, ParamStore& params, Device& device, Collective& group,
      ParamTraffic* traffic = nullptr, PeerLink* peers = nullptr);

  // What the constructor would allocate on `device`.
  static int64_t Bytes(const Plan& plan, Device& device);

  // Sets all rows of Plan::inputs[input] for the next step.
  void SetInput(size_t input, std::span<const float> values,
                std::span<const int32_t> labels);

  // Forward and, for kTrain, backward and any local update. `state.samples`
  // counts in the whole batch.
  void Run(const StepState& state);

  // Of Plan::metrics[metric]. Reading it waits for the device. Setting it to {}
  // resets it.
  [[nodiscard]] MetricTotal Metric(size_t metric) const;
  void SetMetric(size_t metric, const MetricTotal& total);

  // The values of a tensor that the plan keeps, such as Plan::gradients.
  [[nodiscard]] std::vector<float> Read(Tensor tensor) const;

 private:
  // What an instruction that is no operation asks of others, or null.
  [[nodiscard]] Replay CallFor(const Instruction& instruction,
                               Collective& group, ParamTraffic* traffic,
                               PeerLink* peers) const;

  const Plan& plan_;
  Device& device_;

  Buffer arena_;
  Buffer scratch_;
  std::vector<void*> addresses_;
  std::vector<Replay> stages_;
  std::vector<int64_t> metric_counts_;
};

}  // namespace singa

#endif  // SINGA_NET_NET_H_
