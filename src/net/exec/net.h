// Runs a plan on a device. A step allocates nothing.

#ifndef SINGA_NET_EXEC_NET_H_
#define SINGA_NET_EXEC_NET_H_

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "net/exec/param_traffic.h"
#include "net/ir/plan.h"
#include "net/params/param_store.h"
#include "tensor/device.h"
#include "tensor/process_group.h"

namespace singa {

// A metric's terms since it was last reset.
struct MetricTotal {
  [[nodiscard]] double mean() const {
    return sum / static_cast<double>(std::max<int64_t>(count, 1));
  }

  double sum = 0;
  int64_t count = 0;
};

class Net {
 public:
  // The parts of a step. Without a HostTurn, kPasses is the whole step.
  enum class Section { kBeforePasses, kPasses, kAfterPasses };

  // All arguments must outlive the net. A training net without a local update
  // needs gradients in `params`, and tells `traffic` of them if there is one. A
  // plan that exchanges values needs `peers`.
  Net(const Plan& plan, ParamStore& params, Device& device, Collective& group,
      ParamTraffic* traffic = nullptr, ProcessGroup* peers = nullptr);

  // What the constructor would allocate on `device`, given a store of `table`.
  static int64_t Bytes(const Plan& plan, const ParamTable& table,
                       Device& device);

  // Sets all rows of Plan::inputs[input] for the next step. There is a label
  // for each row, or one for each sample. Without `values`, a kernel has
  // written them at AddressOf.
  void SetInput(size_t input, std::span<const float> values,
                std::span<const int32_t> labels);

  // Runs forward and, for kTrain, backward and any local update.
  // `state.samples` counts in the whole batch.
  void Run(const StepState& state);
  void Run(Section section, const StepState& state);
  // Makes recurrent layers, and a kRNNDummy, start afresh.
  void ResetState();

  // Until `seconds` is set empty again, Run waits for the device after each
  // instruction, and adds the time that it took to `seconds`, by instruction.
  // That changes no result. Calls on other workers are left to waited().
  void TimeInstructions(std::span<double> seconds) { seconds_ = seconds; }
  // The time that all runs have spent in calls on other workers and servers.
  [[nodiscard]] std::chrono::duration<double> waited() const { return waited_; }

  // The total of Plan::metrics[metric]. Reading it waits for the device.
  // Setting it to {} resets it.
  [[nodiscard]] MetricTotal Metric(size_t metric) const;
  void SetMetric(size_t metric, const MetricTotal& total);

  // The values of a tensor that the plan keeps, such as Plan::gradients.
  template <typename T = float>
  [[nodiscard]] std::vector<T> Read(Tensor tensor) const {
    if (!tensor) return {};
    std::vector<T> values(plan_.program.tensors[tensor.id].bytes / sizeof(T));
    device_.Download(addresses_[tensor.id], std::ssize(values) * sizeof(T),
                     values.data());
    return values;
  }
  [[nodiscard]] void* AddressOf(Tensor tensor) const {
    return addresses_[tensor.id];
  }
  void Write(Tensor tensor, std::span<const std::byte> bytes);
  void Write(Tensor tensor, std::span<const float> values) {
    Write(tensor, std::as_bytes(values));
  }

 private:
  struct Stage {
    Replay run;
    bool communicates = false;
    size_t instruction = 0;  // Its index, if the stage is one instruction.
  };
  using Stages = std::array<std::vector<Stage>, 3>;  // By Section.

  void RecordStages(Collective& group, ParamTraffic* traffic,
                    ProcessGroup* peers);
  void RunStage(const Stage& stage, const StepState& state);
  // The call on other workers or servers that instruction `next` makes, or
  // null. If the call takes in later instructions, `next` moves to the last of
  // them.
  [[nodiscard]] Replay CallFor(size_t& next, Collective& group,
                               ParamTraffic* traffic,
                               ProcessGroup* peers) const;

  const Plan& plan_;
  Device& device_;

  Buffer arena_;
  Buffer scratch_;
  std::vector<void*> addresses_;
  std::vector<Kernel> kernels_;  // By instruction.
  Stages stages_;
  Stages single_stages_;  // The same work, an instruction at a time.
  std::span<double> seconds_;
  std::chrono::duration<double> waited_{};
  std::vector<int32_t> repeated_labels_;
  std::vector<float> label_values_;
  std::vector<int64_t> metric_counts_;
};

}  // namespace singa

#endif  // SINGA_NET_EXEC_NET_H_
