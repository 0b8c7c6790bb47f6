// What one process of a job reads from another.

#include "base/error.h"
#include "cluster/process_record.h"
#include "comm/envelope.h"
#include "comm/routes.h"
#include "exchange/buckets.h"
#include "fuzz/target.h"
#include "net/params/param_layout.h"
#include "train/distributed/job_manifest.h"
#include "train/distributed/wire.h"

namespace singa {
namespace {

using Seeds = std::vector<std::string>;

std::string TextOf(const auto& bytes) {
  return {reinterpret_cast<const char*>(&bytes), sizeof(bytes)};
}

constexpr Addressee kAddressee{.job_id = 7, .ranks = 2, .nodes = 4};

bool RunEnvelope(std::string_view input) {
  const std::optional<Envelope> envelope =
      ReadEnvelope(std::as_bytes(std::span(input)), kAddressee);
  if (!envelope) return false;
  Expect(envelope->rank >= 0 && envelope->rank < kAddressee.ranks &&
             envelope->header.from >= 0 &&
             envelope->header.from < kAddressee.nodes,
         "the sender is of this job");
  return true;
}

Seeds EnvelopeSeeds() {
  Envelope envelope;
  envelope.job_id = kAddressee.job_id;
  return {TextOf(envelope)};
}

bool RunReport(std::string_view input) try {
  const Report report = DecodeReport(input);
  Expect(
      report.phase == kTrain || report.phase == kVal || report.phase == kTest,
      "a report is of a net that runs");
  Expect(report.step >= 0 && report.group >= 0, "counts are not negative");
  const Confusion confusion = report.confusion.value_or(Confusion());
  for (const Confusion::Cell& cell : confusion.cells) {
    Expect(cell[0] >= 0 && cell[0] < confusion.classes && cell[1] >= 0 &&
               cell[1] < confusion.classes,
           "a cell lies in its matrix");
  }
  return true;
} catch (const RunError&) {
  return false;
}

Seeds ReportSeeds() {
  Report report{.step = 5,
                .layers = {{"loss", {{"loss", "Loss", 0.5}}}},
                .throughput = "fast",
                .staleness = Staleness{3, 2, 2}};
  report.confusion = Confusion{"loss", 2, {{0, 1, 3}}};
  report.profile.emplace().layers.resize(1);
  return {Encode(report)};
}

bool RunBarrierRequest(std::string_view input) try {
  const BarrierRequest::Reason reason = DecodeBarrierRequest(input).reason;
  Expect(reason >= BarrierRequest::Reason::kPauseRequested &&
             reason <= BarrierRequest::Reason::kDiverged,
         "the reason is a known one");
  return true;
} catch (const RunError&) {
  return false;
}

Seeds BarrierRequestSeeds() {
  return {
      Encode(BarrierRequest{BarrierRequest::Reason::kDiverged, {}, "loss"})};
}

bool RunSite(std::string_view input) try {
  const Site site = Site::FromText(std::string(input), 1);
  Expect(!site.Name().empty(), "a site has a name");
  Expect(site.generation >= 0, "a generation is not negative");
  for (const auto& port : site.ports)
    Expect(port.second >= 0 && port.second <= UINT16_MAX, "a port is one");
  return true;
} catch (const InputError&) {
  return false;
}

Seeds SiteSeeds() {
  return {Site{1, "net", "node1", "127.0.0.1", {{1, 6723}}, "/s"}.ToText()};
}

bool RunProcessRecord(std::string_view input) {
  const auto record = RecordOfText(std::string(input));
  if (!record) return false;
  Expect(record->pid() > 0, "a pid names one process");
  Expect(record->processes() > 0, "a job has a process");
  return true;
}

Seeds ProcessRecordSeeds() {
  wire::ProcessRecord record = RecordOf("node1", 1);
  record.set_birth("b");
  record.set_processes(2);
  record.set_card("\"c\"");
  return {ToText(record)};
}

bool RunManifest(std::string_view input) {
  constexpr int kWorkers = 2;
  const auto manifest = JobManifest::Decode(input, kWorkers);
  if (!manifest) return false;
  const Buckets buckets(manifest->arrays, /*servers=*/2, /*among_gpus=*/true);
  for (const TrainedArray& array : manifest->arrays) {
    const Buckets::Range range = buckets.BucketsOf(array);
    Expect(range.first >= 0 && range.end <= buckets.size() &&
               buckets.OwnerOf(range.first) == array.owner &&
               buckets.ValuesOf(range.end - 1).end >= array.first + array.count,
           "an array lies in its owner's buckets");
  }
  return true;
}

Seeds ManifestSeeds() {
  JobManifest manifest;
  manifest.arrays = {
      TrainedArray{.count = 5, .learns = 1},
      TrainedArray{.first = ParamLayout::Padded(5), .count = 9, .param = 1},
      TrainedArray{.count = 3, .param = 2, .owner = 1}};
  return {manifest.Encode()};
}

}  // namespace

std::vector<FuzzTarget> WireTargets() {
  return {{"envelope", RunEnvelope, EnvelopeSeeds},
          {"report", RunReport, ReportSeeds},
          {"barrier_request", RunBarrierRequest, BarrierRequestSeeds},
          {"site", RunSite, SiteSeeds},
          {"process_record", RunProcessRecord, ProcessRecordSeeds},
          {"job_manifest", RunManifest, ManifestSeeds}};
}

}  // namespace singa
