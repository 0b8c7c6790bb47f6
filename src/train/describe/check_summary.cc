#include "train/describe/check_summary.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>
#include <vector>

#include "base/text.h"
#include "layers/kinds.h"
#include "net/ir/effort.h"
#include "net/parallel/cost_model.h"
#include "net/params/param_store.h"
#include "train/describe/bytes_sent.h"
#include "train/distributed/placement.h"
#include "train/distributed/rank_plan.h"
#include "train/record/snapshot.h"

namespace singa {
namespace {

using Row = std::vector<std::string>;

std::string Table(const std::vector<Row>& rows) {
  std::vector<size_t> widths;
  for (const Row& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (size_t i = 0; i < row.size(); ++i)
      widths[i] = std::max(widths[i], row[i].size());
  }
  std::string text;
  for (const Row& row : rows) {
    for (size_t i = 0; i < row.size(); ++i)
      text += fmt::format("  {:{}}", row[i], widths[i]);
    text.erase(text.find_last_not_of(' ') + 1);
    text += '\n';
  }
  return text + '\n';
}

// Says where the split is not what the job or the table suggests.
std::string RemarkOn(const LayerSummary& layer, const LayerSplit& split,
                     int workers) {
  if (layer.is_input)
    return split.copied
               ? fmt::format("read whole by {} of the workers", split.holders)
               : "";
  if (!split.reason.empty()) return fmt::format("since {}", split.reason);
  if (split.split == Split::kWhole || split.holders == workers) return "";
  return fmt::format("on {} of the workers", split.holders);
}

std::string DescribeNet(const PhasePlan& phase, const ParamTable& params,
                        int workers) {
  std::string text = fmt::format("The {} net\n", PhaseName(phase.phase));
  for (size_t i = 0; i < phase.loaders.size(); ++i) {
    text +=
        fmt::format("  {} samples from \"{}\"\n", phase.loaders[i]->samples(),
                    phase.net.inputs[i].conf->name());
    if (phase.loaders[i]->metadata()->recipe.text)
      text += fmt::format("  Its files have {}\n",
                          phase.loaders[i]->notes()->contents);
  }
  std::vector<Row> rows{
      {"layer", "type", "split", "output shape", "parameters"}};
  for (size_t i = 0; i < phase.net.layers.size(); ++i) {
    const LayerSummary& layer = phase.net.layers[i];
    std::vector<std::string> shapes;
    std::vector<std::string> names;
    shapes.reserve(layer.traits.outputs.size());
    names.reserve(layer.params.size());
    for (const Shape& shape : layer.traits.outputs)
      shapes.push_back(ShapeText(shape));
    for (const int param : layer.params) names.push_back(params[param].name);
    // The table of parameters lists a pretrained model's hundreds.
    if (IsPretrained(*layer.conf) && !names.empty())
      names = {layer.conf->name() + ".*"};
    rows.push_back({layer.conf->name(),
                    layer.purpose.empty() ? layer.type_name
                                          : fmt::format("({})", layer.purpose),
                    std::string(SplitName(phase.splits[i].split)),
                    fmt::format("{}", fmt::join(shapes, " ")),
                    fmt::format("{}", fmt::join(names, ", ")),
                    RemarkOn(layer, phase.splits[i], workers)});
  }
  constexpr int kSplitColumn = 2;
  if (workers == 1) {
    for (Row& row : rows) row.erase(row.begin() + kSplitColumn);
  }
  return text + Table(rows);
}

std::string RemarkOn(const StoredParam& param) {
  if (param.spec.role == ParamRole::kCarriedState) return "carried state";
  if (!IsTrained(param.spec.role)) return "running statistic";
  std::vector<std::string> remarks;
  if (param.frozen) remarks.emplace_back("frozen");
  if (param.format == WeightFormat::kBFloat16Panels)
    remarks.emplace_back("bfloat16");
  if (param.holders == 1) remarks.emplace_back("only on the first worker");
  if (param.holders > 1)
    remarks.push_back(fmt::format("in {} pieces", param.holders));
  return fmt::format("{}", fmt::join(remarks, ", "));
}

std::string DescribeParams(const ParamTable& params) {
  std::vector<Row> rows{{"name", "shape", "values"}};
  int64_t total = 0;
  for (const StoredParam& param : params) {
    const int64_t count = CountValues(param.spec.shape);
    if (IsTrained(param.spec.role)) total += count;
    rows.push_back({param.name, ShapeText(param.spec.shape),
                    std::to_string(count), RemarkOn(param)});
  }
  return fmt::format("Parameters: {} values\n{}", total, Table(rows));
}

std::string Count(int64_t count, std::string_view one, std::string_view many) {
  return fmt::format("{} {}", count, count == 1 ? one : many);
}

std::string_view MethodOf(const Topology& topology) {
  if (topology.local_steps > 0) return "local steps";
  if (topology.sharded) return "synchronous and sharded";
  if (topology.worker_groups == 1) return "synchronous";
  if (topology.shared_weights) return "Hogwild";
  return "Downpour";
}

// Lists `members`, which are neighbours, such as "workers 0.0 to 0.3".
std::string DescribeMembers(std::string_view role,
                            const std::vector<MemberId>& members) {
  if (members.empty()) return "";
  const MemberId first = members.front();
  const MemberId last = members.back();
  if (members.size() == 1)
    return fmt::format("{} {}.{}", role, first.group, first.index);
  return fmt::format("{}s {}.{} to {}.{}", role, first.group, first.index,
                     last.group, last.index);
}

// Names the workers' devices, such as "CPU (AVX2, 2 threads)" or "GPU 0, GPU 1
// in turn".
std::string DescribeDevices(const JobProto& job, const Topology& topology,
                            const Devices& devices) {
  const int devices_used = std::min(job.gpu_size(), topology.workers());
  if (devices_used <= 1) return devices.Open(devices.GpuOf(0))->Name();
  std::vector<std::string> names(devices_used, "CPU");
  for (int i = 0; i < devices_used; ++i) {
    if (job.gpu(i) != kCpu) names[i] = fmt::format("GPU {}", job.gpu(i));
  }
  return fmt::format("{} in turn", fmt::join(names, ", "));
}

std::string DescribePlacement(const NodeMap& nodes, const std::string& device) {
  constexpr int kMostRanksShown = 16;
  const Topology& topology = nodes.topology();
  if (topology.is_alone())
    return fmt::format("Placement: 1 worker on {}\n", device);
  std::string text = fmt::format(
      "Placement: {}, {} of {}, on {}", MethodOf(topology),
      Count(topology.worker_groups, "group", "groups"),
      Count(topology.workers_per_group, "worker", "workers"), device);
  if (topology.server_groups > 0) {
    text += fmt::format("; {} of {}",
                        Count(topology.server_groups, "group", "groups"),
                        Count(topology.servers_per_group, "server", "servers"));
  }
  text += fmt::format("; {}\n",
                      Count(topology.processes(), "process", "processes"));
  std::vector<Row> rows;
  for (int rank = 0; rank < std::min(topology.processes(), kMostRanksShown);
       ++rank) {
    rows.push_back({fmt::format("rank {}", rank),
                    DescribeMembers("worker", nodes.WorkersOf(rank)),
                    DescribeMembers("server", nodes.ServersOf(rank))});
  }
  if (topology.processes() > kMostRanksShown) rows.push_back({"..."});
  text += Table(rows);
  text.pop_back();
  return text;
}

// The memory of the first worker, which has the unsplit layers, and of the
// last, which has the largest of uneven parts. The optimiser state of a
// parameter server, or of a worker that stands in for one, is left out.
std::string DescribeWorkerMemory(const Job& job, const Topology& topology,
                                 const RunPlan& whole, Device& device) {
  const int workers = BusyWorkers(whole.train.value().splits);
  const int state_count =
      topology.server_groups == 0 && !topology.sharded ? whole.state_count : 0;
  std::string text;
  for (const int index : std::set{0, workers - 1}) {
    const RunPlan plan =
        PlanWorker(job, whole, {0, topology.worker_groups, index, workers});
    MemoryNeeds needs;
    AddNets(plan, plan.params, kCpu, device, needs);
    needs[kCpu].params =
        ParamStore::Bytes(plan.params, state_count) + OwnParamBytes(plan) +
        ParamLayout(plan.params, index).fixed_shard_values * kFloatBytes;
    text += fmt::format("Memory of worker {}: {}\n", index, needs[kCpu].Text());
  }
  return text;
}

std::string DescribeTraffic(const BytesSent& sent) {
  if (sent.total() == 0) return "Sent per step: 0 bytes\n";
  return fmt::format(
      "Sent per step: {} bytes ({}) between processes\n  {} for parameters, {} "
      "for the values of layers\n",
      sent.total(), BytesText(sent.total()), BytesText(sent.params),
      BytesText(sent.values));
}

// What one worker's kernels do in a step on the whole batch.
std::string DescribeEffort(const RunPlan& plan) {
  if (!plan.train) return "";
  const Program& program = plan.train->net.program;
  int64_t bytes = 0;
  double flop = 0;
  for (const Instruction& instruction : program.instructions) {
    bytes += BytesMovedBy(instruction, program);
    flop += FlopOf(instruction);
  }
  const int64_t conversions =
      std::ranges::count_if(program.ungrouped, [&](Instruction instruction) {
        const auto* copy = instruction.As<WorkingCopy>();
        return copy != nullptr && program.tensors[copy->x.id].param < 0;
      });
  return fmt::format(
      "Moved per step: {} bytes ({}) to and from memory, for {:.3f} GFLOP in "
      "{}{}\n",
      bytes, BytesText(bytes), flop / 1e9,
      Count(
          std::ranges::count_if(program.instructions, &Instruction::is_kernel),
          "operation", "operations"),
      plan.train->request.bfloat16 && !plan.train->request.tuned_cpu
          ? fmt::format(" on bfloat16, of which {} only convert an activation",
                        conversions)
          : "");
}

std::string PredictTime(const Job& job, const Topology& topology,
                        const RunPlan& plan) {
  if (!plan.train) return "";
  CostModel model(job.proto(), topology, plan.train->net, plan.params);
  return fmt::format(
      "Predicted time per step: {:.3f} ms (link_gbps: {:g}, worker_gflops: "
      "{:g})\n",
      1e3 * model.Seconds(plan.train->splits),
      job.proto().cluster().link_gbps(), model.worker_gflops());
}

}  // namespace

RunSummary SummarizeRun(const Job& job, const Topology& topology,
                        const RunPlan& plan, const Devices& devices) {
  const NodeMap nodes(topology);
  const std::unique_ptr<Device> device = devices.Open(devices.GpuOf(0));
  MemoryNeeds memory;
  BytesSent sent;
  std::string recomputed;
  if (topology.is_alone()) {
    memory = MeasureAlone(plan, plan.params, devices.GpuOf(0), *device);
    if (plan.train) {
      Plan net = plan.train->net;
      recomputed = FitToMemory({{devices.GpuOf(0), &net}}, memory);
    }
  } else {
    const PhasePlan& train = plan.train.value();
    const Buckets buckets(TrainedArrays(plan.params, train.net, topology),
                          job.proto(), topology, BusyWorkers(train.splits));
    RankPlan rank =
        PlanRank(job, nodes, 0, &plan, BusyWorkers(train.splits), devices);
    memory = MeasureMemory(job, nodes, rank, &plan, buckets, devices,
                           /*is_local=*/true);
    recomputed = FitToMemory(rank.Nets(), memory, topology.processes());
    sent = BytesSent::PerStep(nodes, plan, buckets);
  }

  std::string text;
  for (const PhasePlan* phase : plan.Phases())
    text += DescribeNet(*phase, plan.params, topology.workers_per_group);
  text += DescribeParams(plan.params);
  if (!recomputed.empty()) text += recomputed + "\n";
  for (const auto& [gpu, need] : memory) {
    const int64_t snapshot =
        gpu == kCpu ? Snapshot::Bytes(job.proto(), topology, plan,
                                      GrantedMemory().bytes - need.total())
                    : 0;
    text += fmt::format(
        "Memory{}: {}{}{}\n", gpu == kCpu ? "" : fmt::format(" on GPU {}", gpu),
        need.Text(), topology.processes() > 1 ? " in rank 0" : "",
        snapshot == 0
            ? ""
            : fmt::format(", and {} to write checkpoints in the background",
                          BytesText(snapshot)));
  }
  if (topology.workers_per_group > 1)
    text += DescribeWorkerMemory(job, topology, plan, *device);
  text +=
      DescribePlacement(nodes, DescribeDevices(job.proto(), topology, devices));
  return {text + DescribeTraffic(sent) + PredictTime(job, topology, plan) +
              DescribeEffort(plan),
          memory};
}

}  // namespace singa
