#include "train/distributed/wire.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "proto/control.pb.h"
#include "proto/job.pb.h"

namespace singa {
namespace {

constexpr std::string_view kAState = "a group's state";
constexpr std::string_view kAReport = "a report";

void RequireReadable(bool readable, std::string_view what) {
  if (readable) return;
  throw RunError(
      "a process sent " + std::string(what) +
      " that cannot be read; check that every host has the same singa");
}

template <typename Proto>
Proto ParseControl(std::string_view text, std::string_view what) {
  Proto message;
  RequireReadable(message.ParseFromString(std::string(text)), what);
  return message;
}

// A count must leave room to count on without overflow.
int64_t StateCountOf(int64_t number) {
  RequireReadable(number >= 0 && number < INT64_MAX / 2, kAState);
  return number;
}

// A checkpoint can hold only finite numbers.
double StateValueOf(double number) {
  RequireReadable(std::isfinite(number), kAState);
  return number;
}

void ToWire(const GroupState& state, wire::GroupState& out) {
  out.set_step(state.step);
  for (const auto& [phase, inputs] : state.positions) {
    auto& positions = *out.add_positions();
    positions.set_phase(phase);
    for (const auto& [layer, samples] : inputs) {
      auto& input = *positions.add_inputs();
      input.set_layer(layer);
      input.set_samples(samples);
    }
  }
  for (const PendingMetric& metric : state.metrics) {
    auto& pending = *out.add_metrics();
    pending.set_layer(metric.layer);
    pending.set_name(metric.name);
    pending.set_sum(metric.sum);
    pending.set_count(metric.count);
  }
  const ValidationRecord& validations = state.validations;
  auto& record = *out.mutable_validations();
  record.set_metric(validations.metric);
  record.set_higher_is_better(validations.higher_is_better);
  record.set_last_step(validations.last_step);
  record.set_best_step(validations.best.step);
  record.set_best_value(validations.best.value);
  record.set_mark_step(validations.mark.step);
  record.set_mark_value(validations.mark.value);
  record.set_misses(validations.misses);
}

GroupState FromWire(const wire::GroupState& in) {
  RequireReadable(in.has_validations(), kAState);
  GroupState state;
  state.step = StateCountOf(in.step());
  for (const auto& positions : in.positions()) {
    LoaderPositions& inputs = state.positions[positions.phase()];
    for (const auto& input : positions.inputs())
      inputs[input.layer()] = StateCountOf(input.samples());
  }
  for (const auto& metric : in.metrics()) {
    state.metrics.push_back({metric.layer(), metric.name(),
                             StateValueOf(metric.sum()),
                             StateCountOf(metric.count())});
  }
  const auto& record = in.validations();
  state.validations = {record.metric(),
                       record.higher_is_better(),
                       record.last_step(),
                       {record.best_step(), StateValueOf(record.best_value())},
                       {record.mark_step(), StateValueOf(record.mark_value())},
                       StateCountOf(record.misses())};
  return state;
}

template <typename T>
std::vector<std::array<T, 3>> TriplesOf(
    const google::protobuf::RepeatedField<T>& values) {
  RequireReadable(values.size() % 3 == 0, kAReport);
  std::vector<std::array<T, 3>> triples;
  for (int i = 0; i < values.size(); i += 3)
    triples.push_back({values[i], values[i + 1], values[i + 2]});
  return triples;
}

void ToWire(const TimeProfile& profile, wire::TimeProfile& out) {
  out.set_device(profile.device);
  out.set_on_gpu(profile.on_gpu);
  out.set_is_last(profile.is_last);
  out.set_steps(profile.steps);
  out.set_timed_steps(profile.timed_steps);
  out.mutable_seconds()->Add(profile.seconds.begin(), profile.seconds.end());
  for (const auto& layer : profile.layers)
    out.mutable_layers()->Add(layer.begin(), layer.end());
  for (const OperationTime& time : profile.operations) {
    auto& operation = *out.add_operations();
    operation.set_text(time.text);
    operation.set_count(time.count);
    operation.set_seconds(time.seconds);
    operation.set_bytes(time.bytes);
    operation.set_flop(time.flop);
  }
}

TimeProfile FromWire(const wire::TimeProfile& in) {
  TimeProfile profile{.device = in.device(),
                      .on_gpu = in.on_gpu(),
                      .is_last = in.is_last(),
                      .steps = in.steps(),
                      .layers = TriplesOf(in.layers()),
                      .operations = {},
                      .timed_steps = in.timed_steps()};
  RequireReadable(in.seconds_size() == std::ssize(profile.seconds), kAReport);
  std::ranges::copy(in.seconds(), profile.seconds.begin());
  for (const auto& time : in.operations()) {
    profile.operations.push_back(
        {time.text(), time.count(), time.seconds(), time.bytes(), time.flop()});
  }
  return profile;
}

Confusion FromWire(const wire::Report::Confusion& in) {
  Confusion confusion{in.layer(), in.classes(), TriplesOf(in.cells())};
  for (const auto& [label, prediction, count] : confusion.cells) {
    RequireReadable(std::min({label, prediction, count}) >= 0 &&
                        std::max(label, prediction) < confusion.classes,
                    kAReport);
  }
  return confusion;
}

}  // namespace

std::string Encode(const GroupState& state) {
  wire::GroupState out;
  ToWire(state, out);
  return out.SerializeAsString();
}

std::string Encode(const BarrierRequest& request) {
  wire::BarrierRequest out;
  out.set_reason(static_cast<int>(request.reason));
  ToWire(request.state, *out.mutable_state());
  out.set_detail(request.detail);
  return out.SerializeAsString();
}

std::string Encode(const Report& report) {
  wire::Report out;
  out.set_phase(report.phase);
  out.set_step(report.step);
  out.set_group(report.group);
  out.set_throughput(report.throughput);
  out.set_commonest_class(report.classes.commonest);
  out.set_positive_class(report.classes.positive);
  for (const LayerMetrics& metrics : report.layers) {
    auto& layer = *out.add_layers();
    layer.set_layer(metrics.layer);
    for (const MetricValue& value : metrics.values) {
      auto& metric = *layer.add_values();
      metric.set_name(value.name);
      metric.set_label(value.label);
      metric.set_value(value.value);
      if (value.guess) metric.set_guess(*value.guess);
    }
  }
  if (report.staleness) {
    auto& staleness = *out.mutable_staleness();
    staleness.set_sum(report.staleness->sum);
    staleness.set_most(report.staleness->most);
    staleness.set_count(report.staleness->count);
  }
  if (report.confusion) {
    auto& confusion = *out.mutable_confusion();
    confusion.set_layer(report.confusion->layer);
    confusion.set_classes(report.confusion->classes);
    for (const Confusion::Cell& cell : report.confusion->cells)
      confusion.mutable_cells()->Add(cell.begin(), cell.end());
  }
  if (report.profile) ToWire(*report.profile, *out.mutable_profile());
  if (report.tokens_per_second)
    out.set_tokens_per_second(*report.tokens_per_second);
  return out.SerializeAsString();
}

GroupState DecodeGroupState(std::string_view text) {
  return FromWire(ParseControl<wire::GroupState>(text, kAState));
}

BarrierRequest DecodeBarrierRequest(std::string_view text) {
  using Reason = BarrierRequest::Reason;
  const auto in = ParseControl<wire::BarrierRequest>(text, kAState);
  const auto reason = static_cast<Reason>(in.reason());
  RequireReadable(
      reason >= Reason::kPauseRequested && reason <= Reason::kDiverged,
      kAState);
  return {reason, FromWire(in.state()), in.detail()};
}

Report DecodeReport(std::string_view text) {
  const auto in = ParseControl<wire::Report>(text, kAReport);
  RequireReadable(
      (in.phase() == kTrain || in.phase() == kVal || in.phase() == kTest) &&
          in.step() >= 0 && in.group() >= 0 && in.staleness().count() >= 0,
      kAReport);
  Report report{.phase = static_cast<Phase>(in.phase()),
                .step = in.step(),
                .group = in.group(),
                .throughput = in.throughput(),
                .classes = {in.commonest_class(), in.positive_class()}};
  for (const auto& layer : in.layers()) {
    LayerMetrics& metrics =
        report.layers.emplace_back(LayerMetrics{layer.layer(), {}});
    for (const auto& metric : layer.values()) {
      metrics.values.push_back({metric.name(), metric.label(), metric.value()});
      if (metric.has_guess()) metrics.values.back().guess = metric.guess();
    }
  }
  if (in.has_staleness()) {
    report.staleness = {in.staleness().sum(), in.staleness().most(),
                        in.staleness().count()};
  }
  if (in.has_confusion()) report.confusion = FromWire(in.confusion());
  if (in.has_profile()) report.profile = FromWire(in.profile());
  if (in.has_tokens_per_second())
    report.tokens_per_second = in.tokens_per_second();
  return report;
}

}  // namespace singa
