#include "net/net.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

namespace singa {
namespace {

// Runs `action`, and adds the layer to the device's error.
auto InLayer(const LayerSummary& layer, const auto& action) {
  try {
    return action();
  } catch (const RunError& error) {
    const std::string shape =
        layer.traits.outputs.empty()
            ? ""
            : ", output " + ShapeText(layer.traits.outputs[0]);
    throw RunError(fmt::format("layer \"{}\" ({}{}): {}", layer.conf->name(),
                               LayerType_Name(layer.conf->type()), shape,
                               error.what()));
  }
}

// By instruction; those that are not operations have empty ones.
std::vector<Kernel> PrepareKernels(const Plan& plan, Device& device) {
  std::vector<Kernel> kernels;
  for (const Instruction& instruction : plan.program.instructions) {
    Kernel& kernel = kernels.emplace_back();
    const auto* operation = std::get_if<Operation>(&instruction.work);
    if (operation == nullptr) continue;
    const LayerSummary& layer = plan.layers[instruction.layer];
    kernel = InLayer(layer, [&] { return device.Prepare(*operation); });
    kernel.run = [&layer, run = std::move(kernel.run)](const Frame& frame) {
      InLayer(layer, [&] { run(frame); });
    };
  }
  return kernels;
}

int64_t ScratchBytes(const std::vector<Kernel>& kernels) {
  int64_t bytes = 0;
  for (const Kernel& kernel : kernels)
    bytes = std::max(bytes, kernel.scratch_bytes);
  return bytes;
}

Buffer AllocateFor(const Plan& plan, int64_t bytes, Device& device) {
  try {
    return device.Allocate(bytes);
  } catch (const RunError& error) {
    throw RunError(
        fmt::format("{} ({})", error.what(), DescribeLargestLayer(plan)));
  }
}

}  // namespace

Net::Net(const Plan& plan, ParamStore& params, Device& device,
         Collective& group, ParamTraffic* traffic, PeerLink* peers)
    : plan_(plan),
      device_(device),
      arena_(AllocateFor(plan, plan.program.arena_bytes, device)),
      metric_counts_(plan.metrics.size()) {
  for (const TensorPlan& tensor : plan.program.tensors) {
    if (tensor.storage == TensorPlan::Storage::kParam) {
      addresses_.push_back(params.Address(tensor.param, tensor.slot));
    } else {
      addresses_.push_back(tensor.offset < 0 ? nullptr
                                             : arena_.get() + tensor.offset);
    }
  }
  std::vector<Kernel> kernels = PrepareKernels(plan, device);
  scratch_ = AllocateFor(plan, ScratchBytes(kernels), device);

  // The device replays each stretch between two calls on others as one.
  std::vector<Kernel> stretch;
  int64_t first_row =
      0;  // Of the stretch, whose kernels count rows from there.
  const auto end_stretch = [&] {
    if (stretch.empty()) return;
    stages_.emplace_back([first_row, replay = device.Record(
                                         std::exchange(stretch, {}), addresses_,
                                         scratch_.get())](StepState state) {
      state.samples = std::max<int64_t>(state.samples - first_row, 0);
      replay(state);
    });
  };
  for (size_t i = 0; i < kernels.size(); ++i) {
    const LayerSummary& layer = plan.layers[plan.program.instructions[i].layer];
    if (kernels[i].run) {
      if (layer.first_row != first_row) end_stretch();
      first_row = layer.first_row;
      stretch.push_back(std::move(kernels[i]));
    } else if (Replay call = CallFor(plan.program.instructions[i], group,
                                     traffic, peers)) {
      end_stretch();
      // A GPU's sums and copies can fail as its kernels can.

      stages_.push_back(
          device.is_host() ? call : [&layer, call](const StepState& state) {
            InLayer(layer, [&] { call(state); });
          });
    }
  }
  end_stretch();
}

Replay Net::CallFor(const Instruction& instruction, Collective& group,
                    ParamTraffic* traffic, PeerLink* peers) const {
  if (const auto* sum = std::get_if<GroupSum>(&instruction.work)) {
    if (group.is_alone()) return nullptr;
    auto* values = static_cast<double*>(addresses_[sum->values.id]);
    return [=, &group](const StepState&) { group.Sum(values, sum->count); };
  }
  if (const auto* send = std::get_if<Send>(&instruction.work)) {
    const auto* values = static_cast<const float*>(addresses_[send->values.id]);
    return [=](const StepState&) {
      peers->Send(send->worker, {values, static_cast<size_t>(send->count)},
                  send->exact);
    };
  }
  if (const auto* receive = std::get_if<Receive>(&instruction.work)) {
    auto* values = static_cast<float*>(addresses_[receive->values.id]);
    return [=](const StepState&) {
      peers->Receive(receive->worker,
                     {values, static_cast<size_t>(receive->count)});
    };
  }
  if (traffic == nullptr) return nullptr;
  if (const auto* ready = std::get_if<GradientReady>(&instruction.work))
    return [=](const StepState&) { traffic->OfferGradient(ready->param); };
  if (!traffic->awaits_values()) return nullptr;
  const int param = std::get<ValueNeeded>(instruction.work).param;
  return [=](const StepState&) { traffic->AwaitValue(param); };
}

int64_t Net::Bytes(const Plan& plan, Device& device) {
  return plan.program.arena_bytes + ScratchBytes(PrepareKernels(plan, device));
}

void Net::SetInput(size_t input, std::span<const float> values,
                   std::span<const int32_t> labels) {
  const InputPort& port = plan_.inputs[input];

  device_.Upload(values.data(), static_cast<int64_t>(values.size_bytes()),
                 addresses_[port.values.id]);
  if (port.labels)
    device_.Upload(labels.data(), static_cast<int64_t>(labels.size_bytes()),
                   addresses_[port.labels.id]);
}

void Net::Run(const StepState& state) {
  for (const Replay& stage : stages_) stage(state);
  for (size_t i = 0; i < metric_counts_.size(); ++i)
    metric_counts_[i] += plan_.metrics[i].part.RowsAmong(state.samples);
}

MetricTotal Net::Metric(size_t metric) const {
  MetricTotal total{.count = metric_counts_[metric]};
  device_.Download(addresses_[plan_.metrics[metric].total.id],
                   sizeof(total.sum), &total.sum);
  return total;
}

void Net::SetMetric(size_t metric, const MetricTotal& total) {
  device_.Upload(&total.sum, sizeof(total.sum),
                 addresses_[plan_.metrics[metric].total.id]);
  metric_counts_[metric] = total.count;
}

std::vector<float> Net::Read(Tensor tensor) const {
  if (!tensor) return {};
  const int64_t bytes = plan_.program.tensors[tensor.id].bytes;
  std::vector<float> values(bytes / sizeof(float));
  device_.Download(addresses_[tensor.id], bytes, values.data());
  return values;
}

}  // namespace singa
