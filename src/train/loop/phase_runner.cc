#include "train/loop/phase_runner.h"

#include <algorithm>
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
                         ParamTraffic* traffic, ProcessGroup* peers)
    : plan_(plan),
      device_(device),
      net_(plan.net, params, device, group, traffic, peers),
      feeds_(plan.loaders.size()),
      positions_(plan.loaders.size()),
      totals_(plan.net.metrics.size()) {
  for (size_t i = 0; !device.is_host() && i < feeds_.size(); ++i) {
    const InputPort& port = plan.net.inputs[i];
    const std::optional<RawForm> form = plan.loaders[i]->raw_form();
    if (!form) continue;
    feeds_[i].emplace(port.conf->name(), *form, port.keeps_set, device,
                      net_.AddressOf(port.values));
    plan.loaders[i]->GiveRaw(port.keeps_set);
  }
  for (const PredictionPort& port : plan.net.predictions)
    scorers_.push_back(
        Scorer::Make(ScoreRequestOf(plan.net, port),
                     plan.LabelsOf(plan.net.layers[port.layer])));
}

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
  tokens_ = 0;
  loading_seconds_ += device_.SecondsOf([this, ahead] {
    for (size_t i = 0; i < plan_.loaders.size(); ++i) LoadInput(i, ahead);
  });
}

void PhaseRunner::LoadInput(size_t input, int64_t ahead) {
  DataLoader& loader = *plan_.loaders[input];
  const Batch batch =
      plan_.batches == kWholeSet
          ? loader.ReadPass(ahead)
          : loader.Read(positions_[input] +
                        (ahead + plan_.group) * loader.batch_size());
  tokens_ += batch.tokens;
  if (std::optional<BatchFeed>& feed = feeds_[input]) feed->Load(*batch.raw);
  net_.SetInput(input, batch.values, batch.labels);
  WriteTargets(plan_.net, input, batch.targets, loader.targets(), targets_,
               net_);
  continues_ &= batch.continues || loader.steps() == 0;
}

void PhaseRunner::BeginBatch() {
  if (!continues_) net_.ResetState();
}

void PhaseRunner::EvaluateBatch(int64_t earlier, int64_t ahead) {
  const int64_t first =
      plan_.batches == kWholeSet ? 0 : earlier * plan_.batches;
  // These are the predictions of the batch before, on which a GPU has worked
  // while this batch was loaded.
  ScorePredictions();
  BeginBatch();
  net_.Run({.step = first + ahead, .samples = RealSamples(ahead)});
  unscored_samples_ = std::min(RealSamples(ahead), kMaxTensorValues);
}

void PhaseRunner::ScorePredictions() {
  const int64_t samples = std::exchange(unscored_samples_, 0);
  for (size_t i = 0; samples > 0 && i < scorers_.size(); ++i) {
    const PredictionPort& port = plan_.net.predictions[i];
    if (!port.labels) continue;
    const MetricPlan& metric = plan_.net.metrics[port.metric];
    const int64_t rows =
        metric.part.RowsAmong(samples * metric.rows_per_sample);
    const int64_t width = port.outputs ? metric.spec.comparison->width : 0;
    std::vector<float> outputs = net_.Read(port.outputs);
    const auto row_of = [&](std::vector<float>& values, int64_t row) {
      return std::span(values).subspan(row * width, width);
    };
    if (port.best) {
      const std::vector<float> best = net_.Read(port.best);
      const std::vector<int32_t> labels = net_.Read<int32_t>(port.labels);
      for (int64_t row = 0; row < rows; ++row)
        scorers_[i]->Add({row_of(outputs, row),
                          {},
                          labels[row],
                          static_cast<int64_t>(best[row])});
      continue;
    }
    std::vector<float> targets = net_.Read(port.labels);
    const Scaling& units =
        plan_.LabelsOf(plan_.net.layers[port.layer]).target_scaling;
    for (int64_t row = 0; row < rows; ++row) {
      units.Undo(row_of(outputs, row));
      units.Undo(row_of(targets, row));
      scorers_[i]->Add({row_of(outputs, row), row_of(targets, row)});
    }
  }
}

void PhaseRunner::AddScores(const WorkerSums& workers, Report& report) {
  ScorePredictions();
  for (size_t i = 0; i < scorers_.size(); ++i) {
    const MetricPlan& metric =
        plan_.net.metrics[plan_.net.predictions[i].metric];
    Scores scores = scorers_[i]->Take(workers);
    std::vector<MetricValue>& values =
        std::find_if(report.layers.begin(), report.layers.end(),
                     [&](const LayerMetrics& each) {
                       return each.layer == metric.layer;
                     })
            ->values;
    for (const MetricValue& score : scores.values) {
      // The layer's own accuracy stays, as it heeds topk.
      const auto own = std::find_if(
          values.begin(), values.end(),
          [&](const MetricValue& each) { return each.name == score.name; });
      (own != values.end() ? *own : values.emplace_back(score)).guess =
          score.guess;
    }
    if (metric.spec.comparison->answer != Answer::kClass) continue;
    report.confusion = Confusion{metric.layer, metric.spec.comparison->width,
                                 std::move(scores.cells)};
    report.classes = scores.classes;
  }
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
