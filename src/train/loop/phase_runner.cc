#include "train/loop/phase_runner.h"

#include <cmath>
#include <utility>

#include "config/user_types.h"
#include "train/plan/output_sink.h"

namespace singa {
namespace {

// The key in GroupState::positions of the output files of `phase`.
std::string OutputsKey(Phase phase) {
  return PhaseName(phase) + std::string(" outputs");
}

// Gives each time step of a sample its `width` targets, if a layer reads them.
void WriteTargets(const Plan& plan, size_t input,
                  std::span<const float> targets, int64_t width,
                  std::vector<float>& repeated, Net& net) {
  const Tensor tensor = plan.inputs[input].label_values;
  if (!tensor || targets.empty()) return;
  const int64_t steps = plan.program.tensors[tensor.id].bytes /
                        std::ssize(std::as_bytes(targets));
  repeated.clear();
  for (auto row = targets.begin(); row != targets.end(); row += width) {
    for (int64_t step = 0; step < steps; ++step)
      repeated.insert(repeated.end(), row, row + width);
  }
  net.Write(tensor, repeated);
}

}  // namespace

PhaseRunner::PhaseRunner(const PhasePlan& plan, ParamStore& params,
                         Device& device, Collective& group,
                         ParamTraffic* traffic, PeerLink* peers)
    : plan_(plan),
      net_(plan.net, params, device, group, traffic, peers),
      positions_(plan.loaders.size()),
      totals_(plan.net.metrics.size()) {}

int64_t PhaseRunner::batches() const {
  if (plan_.batches != kWholeSet) return plan_.batches;
  return CeilDiv(plan_.loaders.front()->samples(),
                 plan_.loaders.front()->batch_size());
}

int64_t PhaseRunner::RealSamples(int64_t ahead) const {
  if (plan_.batches != kWholeSet) return kMaxTensorValues;
  return plan_.loaders.front()->samples() -
         ahead * plan_.loaders.front()->batch_size();
}

void PhaseRunner::LoadBatch(int64_t ahead) {
  // Each evaluation starts afresh, so that none depends on the one before.
  continues_ = plan_.phase == kTrain || ahead > 0;
  for (size_t i = 0; i < plan_.loaders.size(); ++i) {
    DataLoader& loader = *plan_.loaders[i];
    const auto begin = std::chrono::steady_clock::now();
    const Batch batch =
        plan_.batches == kWholeSet
            ? loader.ReadPass(ahead)
            : loader.Read(positions_[i] +
                          (ahead + plan_.group) * loader.batch_size());
    reading_ += std::chrono::steady_clock::now() - begin;
    net_.SetInput(i, batch.values, batch.labels);
    WriteTargets(plan_.net, i, batch.targets, loader.targets(), targets_, net_);
    continues_ &= batch.continues || loader.steps() == 0;
  }
}

void PhaseRunner::BeginBatch() {
  if (!continues_) net_.ResetState();
}

void PhaseRunner::EvaluateBatch(int64_t earlier, int64_t ahead) {
  const int64_t first =
      plan_.batches == kWholeSet ? 0 : earlier * plan_.batches;
  // These are the predictions of the batch before, on which a GPU has worked
  // while this batch was loaded.
  CountPredictions();
  BeginBatch();
  net_.Run({.step = first + ahead, .samples = RealSamples(ahead)});
  if (!plan_.net.predictions) return;
  const MetricPlan& metric =
      plan_.net.metrics[plan_.net.predictions.value().metric];
  uncounted_rows_ = metric.part.RowsAmong(
      std::min(RealSamples(ahead), kMaxTensorValues) * metric.rows_per_sample);
}

void PhaseRunner::CountPredictions() {
  const int64_t rows = std::exchange(uncounted_rows_, 0);
  if (rows == 0) return;
  const PredictionPort& port = plan_.net.predictions.value();
  const std::vector<float> predictions = net_.Read(port.predictions);
  const std::vector<int32_t> labels = net_.Read<int32_t>(port.labels);
  for (int64_t row = 0; row < std::min(rows, std::ssize(labels)); ++row)
    tally_.Add(labels[row], static_cast<int64_t>(predictions[row]));
}

std::optional<Confusion> PhaseRunner::TakeConfusion(Collective& group,
                                                    const WorkerRole& role) {
  if (!plan_.net.predictions) return std::nullopt;
  CountPredictions();
  const PredictionPort& port = plan_.net.predictions.value();
  return Confusion{plan_.net.metrics[port.metric].layer, port.classes,
                   tally_.Take(group, role.index, role.workers)};
}

void PhaseRunner::WriteOutputs(int64_t ahead) {
  for (size_t i = 0; i < plan_.sinks.size(); ++i) {
    const OutputPort& port = plan_.net.outputs[i];
    std::vector<float> values = net_.Read(port.values);
    std::vector<int32_t> labels = net_.Read<int32_t>(port.labels);
    const int64_t rows = std::min(
        std::ssize(values) / port.width,
        std::min(RealSamples(ahead), kMaxTensorValues) * port.rows_per_sample);
    values.resize(rows * port.width);
    if (port.labels) labels.resize(rows);
    plan_.sinks[i]->Write(values, port.width, labels);
  }
}

void PhaseRunner::MarkOutputs() {
  for (size_t i = 0; i < plan_.sinks.size(); ++i) {
    if (const SampleWriter* file = plan_.sinks[i]->file())
      output_bytes_[plan_.net.outputs[i].conf->name()] = file->size();
  }
}

void PhaseRunner::Advance() {
  if (plan_.batches == kWholeSet) return;
  for (size_t i = 0; i < positions_.size(); ++i)
    positions_[i] +=
        plan_.batches * plan_.groups * plan_.loaders[i]->batch_size();
}

void PhaseRunner::TakeTerms(bool reads, std::vector<double>& terms) {
  for (size_t i = 0; i < totals_.size(); ++i) {
    const MetricTotal total = reads ? net_.Metric(i) : MetricTotal();
    if (total.count > 0 || total.sum != 0) net_.SetMetric(i, {});
    terms.insert(terms.end(), {total.sum, static_cast<double>(total.count)});
  }
}

void PhaseRunner::AddTerms(std::span<const double> terms) {
  for (size_t i = 0; i < totals_.size(); ++i) {
    totals_[i].sum += terms[2 * i];
    totals_[i].count += std::llround(terms[2 * i + 1]);
  }
}

Report PhaseRunner::TakeReport(int64_t step) {
  Report report{.phase = plan_.phase, .step = step};
  for (size_t i = 0; i < plan_.net.metrics.size(); ++i) {
    const MetricPlan& metric = plan_.net.metrics[i];
    if (report.layers.empty() || report.layers.back().layer != metric.layer)
      report.layers.emplace_back().layer = metric.layer;
    LayerMetrics& layer = report.layers.back();
    const MetricTotal total = std::exchange(totals_[i], {});
    const MetricSpec& spec = metric.spec;
    layer.values.push_back(
        {spec.name, spec.label,
         spec.show ? CallUser("layer", metric.layer,
                              [&] { return spec.show(total.mean()); })
                   : total.mean()});
  }
  return report;
}

const std::string* PhaseRunner::DivergedLayer() const {
  for (size_t i = 0; i < plan_.net.metrics.size(); ++i) {
    if (!std::isfinite(totals_[i].sum)) return &plan_.net.metrics[i].layer;
  }
  return nullptr;
}

void PhaseRunner::SaveTo(GroupState& state) const {
  if (!output_bytes_.empty())
    state.positions[OutputsKey(plan_.phase)] = output_bytes_;
  LoaderPositions& saved = state.positions[PhaseName(plan_.phase)];
  for (size_t i = 0; i < positions_.size(); ++i)
    saved[plan_.net.inputs[i].conf->name()] = positions_[i];
  if (plan_.phase != kTrain) return;
  for (size_t i = 0; i < plan_.net.metrics.size(); ++i) {
    const MetricPlan& metric = plan_.net.metrics[i];
    state.metrics.push_back(
        {metric.layer, metric.spec.name, totals_[i].sum, totals_[i].count});
  }
}

// The job may have changed: what the state lacks starts from zero.
void PhaseRunner::RestoreFrom(const GroupState& state) {
  const auto outputs = state.positions.find(OutputsKey(plan_.phase));
  for (size_t i = 0; i < plan_.sinks.size(); ++i) {
    const std::string& layer = plan_.net.outputs[i].conf->name();
    const bool is_saved =
        outputs != state.positions.end() && outputs->second.contains(layer);
    if (SampleWriter* file = plan_.sinks[i]->file())
      file->Rewind(is_saved ? outputs->second.at(layer) : INT64_MAX);
  }
  const auto phase = state.positions.find(PhaseName(plan_.phase));
  if (phase == state.positions.end()) return;
  for (size_t i = 0; i < positions_.size(); ++i) {
    const auto saved = phase->second.find(plan_.net.inputs[i].conf->name());
    if (saved != phase->second.end()) positions_[i] = saved->second;
  }
  if (plan_.phase != kTrain) return;
  for (size_t i = 0; i < plan_.net.metrics.size(); ++i) {
    const MetricPlan& metric = plan_.net.metrics[i];
    for (const PendingMetric& saved : state.metrics) {
      if (saved.layer == metric.layer && saved.name == metric.spec.name)
        totals_[i] = {saved.sum, saved.count};
    }
  }
}

}  // namespace singa
