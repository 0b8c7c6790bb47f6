#include "net/exec/net.h"

#include <fmt/core.h>

#include <algorithm>
#include <functional>
#include <utility>

#include "base/lost_peer.h"
#include "net/exec/host_stage.h"
#include "net/ir/packing.h"
#include "proto/job.pb.h"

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
    ThrowLike(error, fmt::format("layer \"{}\" ({}{}): {}", layer.conf->name(),
                                 layer.type_name, shape, error.what()));
  }
}

// Empty if the device does not run `instruction`.
Kernel KernelOf(const Instruction& instruction, Device& device) {
  if (const auto* operation = std::get_if<Operation>(&instruction.work))
    return device.Prepare(*operation);
  if (const auto* joint = std::get_if<Joint>(&instruction.work))
    return joint->PrepareOn(device);
  if (const auto* group = std::get_if<FusionGroup>(&instruction.work))
    return dynamic_cast<FusionGroupRunner&>(device).PrepareFusionGroup(*group);
  return {};
}

// Returns a kernel per instruction.
std::vector<Kernel> PrepareKernels(const Plan& plan, const ParamLayout& layout,
                                   Device& device) {
  std::vector<Kernel> kernels;
  for (const Instruction& planned : plan.program.instructions) {
    const Instruction instruction =
        WithStoredFormat(planned, plan.program, layout);
    const LayerSummary& layer = plan.layers[instruction.layer];
    Kernel& kernel = kernels.emplace_back(
        InLayer(layer, [&] { return KernelOf(instruction, device); }));
    if (!kernel.run) continue;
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

// Turns the real samples of the whole batch into the real rows of a layer's
// part, which is what its kernels count.
struct RowCounter {
  [[nodiscard]] int64_t RowsOf(int64_t samples) const {
    return std::max<int64_t>(
        std::min(samples, kMaxTensorValues) * rows_per_sample - first_row, 0);
  }
  [[nodiscard]] Replay Around(Replay stage) const {
    return [rows = *this, stage = std::move(stage)](StepState state) {
      state.samples = rows.RowsOf(state.samples);
      stage(state);
    };
  }
  bool operator==(const RowCounter&) const = default;

  int64_t first_row = 0;
  int64_t rows_per_sample = 1;
};

Replay Unrecorded(const Kernel& kernel, std::span<void* const> addresses,
                  std::byte* scratch) {
  return [=, &kernel](const StepState& state) {
    kernel.run({addresses, scratch, state});
  };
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
         Collective& group, ParamTraffic* traffic, ProcessGroup* peers)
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
  kernels_ = PrepareKernels(plan, params.layout(), device);
  scratch_ = AllocateFor(plan, ScratchBytes(kernels_), device);

  for (const Preset& preset : plan.presets)
    Write(preset.tensor, std::span(preset.bytes));
  RecordStages(group, traffic, peers);
}

// Records the kernels between two communication calls as one segment, which the
// device replays at once.
void Net::RecordStages(Collective& group, ParamTraffic* traffic,
                       ProcessGroup* peers) {
  const std::vector<Instruction>& work = plan_.program.instructions;
  const auto is_pause = [](const Instruction& each) {
    return std::holds_alternative<HostTurn>(each.work);
  };
  int section = static_cast<int>(std::any_of(work.begin(), work.end(), is_pause)
                                     ? Section::kBeforePasses
                                     : Section::kPasses);
  std::vector<Kernel> segment;
  RowCounter rows;  // Counts the segment's rows.
  const auto end_segment = [&] {
    if (!segment.empty())
      stages_[section].push_back({rows.Around(device_.Record(
          std::exchange(segment, {}), addresses_, scratch_.get()))});
  };
  const auto add = [&](const Stage& stage) {
    end_segment();
    stages_[section].push_back(stage);
    single_stages_[section].push_back(stage);
  };
  for (size_t i = 0; i < work.size(); ++i) {
    const LayerSummary& layer = plan_.layers[work[i].layer];
    const RowCounter own{layer.first_row, layer.rows_per_sample()};
    if (const Kernel& kernel = kernels_[i]; kernel.run) {
      if (own != rows) end_segment();
      rows = own;
      segment.push_back({kernel.scratch_bytes, std::cref(kernel.run)});
      single_stages_[section].push_back(
          {own.Around(Unrecorded(kernel, addresses_, scratch_.get())), false,
           i});
    } else if (is_pause(work[i])) {
      end_segment();
      ++section;
    } else if (const auto* on_host = std::get_if<HostCall>(&work[i].work)) {
      add({own.Around(
               MakeHostStage(*on_host, plan_.program, addresses_, device_)),
           false, i});
    } else if (Replay call = CallFor(i, group, traffic, peers)) {
      // A GPU's sums and copies can fail as its kernels can.
      const Replay named = [&layer, call](const StepState& state) {
        InLayer(layer, [&] { call(state); });
      };
      add({device_.is_host() ? call : named, true, i});
    }
  }
  end_segment();
}

Replay Net::CallFor(size_t& next, Collective& group, ParamTraffic* traffic,
                    ProcessGroup* peers) const {
  const std::vector<Instruction>& work = plan_.program.instructions;
  const Instruction& instruction = work[next];
  if (const auto* sum = std::get_if<GroupSum>(&instruction.work)) {
    if (group.is_alone()) return nullptr;
    auto* values = static_cast<double*>(addresses_[sum->values.id]);
    return [=, &group](const StepState&) { group.Sum(values, sum->count); };
  }
  // Sends and the receives that follow them are one trade, since NCCL's sends
  // wait for their receivers.
  const auto floats = [&](const auto& message) {
    return std::span(static_cast<float*>(addresses_[message.values.id]),
                     message.count);
  };
  std::vector<ProcessGroup::Parcel> sends;
  std::vector<ProcessGroup::Parcel> receives;
  size_t end = next;
  for (; end < work.size(); ++end) {
    const auto* send = std::get_if<Send>(&work[end].work);
    if (send != nullptr && receives.empty()) {
      sends.push_back({send->worker, floats(*send), send->exact});
    } else if (const auto* receive = std::get_if<Receive>(&work[end].work)) {
      receives.push_back({receive->worker, floats(*receive)});
    } else {
      break;
    }
  }
  if (end > next) {
    next = end - 1;
    return [=](const StepState&) { peers->Trade(sends, receives); };
  }
  if (traffic == nullptr) return nullptr;
  if (const auto* ready = std::get_if<GradientReady>(&instruction.work))
    return [=](const StepState&) { traffic->PushGradient(ready->param); };
  const int param = std::get<ValueNeeded>(instruction.work).param;
  return [=](const StepState&) { traffic->WaitForWeights(param); };
}

int64_t Net::Bytes(const Plan& plan, const ParamTable& table, Device& device) {
  const int64_t before = device.OwnBytes();
  const int64_t scratch =
      ScratchBytes(PrepareKernels(plan, ParamLayout(table), device));
  return plan.program.arena_bytes + scratch + device.OwnBytes() - before;
}

void Net::SetInput(size_t input, std::span<const float> values,
                   std::span<const int32_t> labels) {
  const InputPort& port = plan_.inputs[input];
  if (port.part.rows == 0) return;

  if (!values.empty()) Write(port.values, values);
  if (const int64_t rows =
          port.labels
              ? plan_.program.tensors[port.labels.id].bytes / kFloatBytes
              : 0;
      rows > std::ssize(labels)) {
    repeated_labels_.clear();
    for (const int32_t label : labels)
      repeated_labels_.insert(repeated_labels_.end(), rows / labels.size(),
                              label);
    labels = repeated_labels_;
  }
  if (port.labels) Write(port.labels, std::as_bytes(labels));
  if (port.counted) {
    const auto counted = static_cast<double>(std::ranges::count_if(
        labels, [](int32_t label) { return label >= 0; }));
    Write(port.counted, std::as_bytes(std::span(&counted, 1)));
  }
  if (!port.label_values || labels.empty()) return;
  label_values_.assign(labels.begin(), labels.end());
  Write(port.label_values, label_values_);
}

void Net::Run(const StepState& state) {
  for (const Section section :
       {Section::kBeforePasses, Section::kPasses, Section::kAfterPasses})
    Run(section, state);
}

void Net::RunStage(const Stage& stage, const StepState& state) {
  using Clock = std::chrono::steady_clock;
  if (!stage.communicates && seconds_.empty()) return stage.run(state);
  if (!stage.communicates) device_.Synchronize();
  const Clock::time_point begin = Clock::now();
  stage.run(state);
  if (stage.communicates) {
    waited_ += Clock::now() - begin;
    return;
  }
  InLayer(plan_.layers[plan_.program.instructions[stage.instruction].layer],
          [this] { device_.Synchronize(); });
  seconds_[stage.instruction] +=
      std::chrono::duration<double>(Clock::now() - begin).count();
}

void Net::Run(Section section, const StepState& state) {
  const Stages& stages = seconds_.empty() ? stages_ : single_stages_;
  for (const Stage& stage : stages[static_cast<int>(section)])
    RunStage(stage, state);
  for (size_t i = 0; section == Section::kPasses && i < metric_counts_.size();
       ++i) {
    const MetricPlan& metric = plan_.metrics[i];
    metric_counts_[i] +=
        std::min(metric.part.rows,
                 RowCounter{metric.part.first, metric.rows_per_sample}.RowsOf(
                     state.samples));
  }
}

void Net::ResetState() {
  for (const Preset& preset : plan_.presets) {
    if (preset.is_state) Write(preset.tensor, std::span(preset.bytes));
  }
  for (const Tensor state : plan_.stored_states)
    Write(state, std::vector<float>(plan_.program.tensors[state.id].bytes /
                                    kFloatBytes));
}

MetricTotal Net::Metric(size_t metric) const {
  const Tensor total = plan_.metrics[metric].total;
  std::array<double, 2> terms{0, static_cast<double>(metric_counts_[metric])};
  device_.Download(addresses_[total.id], plan_.program.tensors[total.id].bytes,
                   terms.data());
  return {terms[0], static_cast<int64_t>(terms[1])};
}

void Net::SetMetric(size_t metric, const MetricTotal& total) {
  const Tensor tensor = plan_.metrics[metric].total;
  const std::array terms{total.sum, static_cast<double>(total.count)};
  device_.Upload(terms.data(), plan_.program.tensors[tensor.id].bytes,
                 addresses_[tensor.id]);
  metric_counts_[metric] = total.count;
}

void Net::Write(Tensor tensor, std::span<const std::byte> bytes) {
  device_.UploadInput(bytes.data(), std::ssize(bytes), addresses_[tensor.id]);
}

}  // namespace singa
