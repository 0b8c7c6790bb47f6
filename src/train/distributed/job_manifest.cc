#include "train/distributed/job_manifest.h"

#include <fmt/format.h>
#include <xxhash.h>

#include <algorithm>
#include <cmath>
#include <sstream>

#include "net/params/param_layout.h"
#include "proto/control.pb.h"

namespace singa {
namespace {

// A hash of samples taken from all over the set, which is enough to tell
// another copy of the data from a different one.
uint64_t Digest(const DataLoader& loader) {
  constexpr int64_t kMostSamples = 64;
  const int64_t samples = std::min(kMostSamples, loader.samples());
  const std::unique_ptr<DataLoader> single = loader.Part({}, 1);
  uint64_t digest = 0;
  for (int64_t i = 0; i < samples; ++i) {
    const Batch sample = single->ReadPass(i * loader.samples() / samples);
    digest = XXH3_64bits_withSeed(sample.values.data(),
                                  sample.values.size_bytes(), digest);
    digest = XXH3_64bits_withSeed(sample.labels.data(),
                                  sample.labels.size_bytes(), digest);
    digest = XXH3_64bits_withSeed(sample.targets.data(),
                                  sample.targets.size_bytes(), digest);
  }
  return digest;
}

// Whether `arrays` are as TrainedArrays lays them out for a group of `workers`.
bool AreLaidOut(const std::vector<TrainedArray>& arrays, int workers) {
  int owner = kEveryWorker;
  int64_t end = 0;
  for (const TrainedArray& array : arrays) {
    if (array.owner > owner) end = 0;
    if (array.owner < owner || array.owner >= workers || array.first != end ||
        array.count < 1 || array.count > kMaxTensorValues || array.param < 0 ||
        !std::isfinite(array.lr_scale) || !std::isfinite(array.wd_scale)) {
      return false;
    }
    owner = array.owner;
    end += ParamLayout::Padded(array.count);
  }
  return true;
}

}  // namespace

JobManifest JobManifest::Of(const RunPlan& whole, const Topology& topology) {
  const PhasePlan& train = whole.train.value();
  JobManifest manifest{BusyWorkers(train.splits),
                       0,
                       TrainedArrays(whole.params, train.net, topology),
                       "",
                       {}};
  if (topology.worker_processes() == 1) return manifest;
  for (const StoredParam& param : whole.params)
    manifest.formats += static_cast<char>(param.format);
  manifest.metadata = whole.metadata;
  for (const PhasePlan* phase : whole.Phases()) {
    for (size_t i = 0; i < phase->loaders.size(); ++i) {
      const DataLoader& loader = *phase->loaders[i];
      manifest.data += fmt::format(
          "{} samples of shape {} and checksum {:016x} in the {} input "
          "\"{}\"\n",
          loader.samples(), ShapeText(loader.sample_shape()), Digest(loader),
          PhaseName(phase->phase), phase->net.inputs[i].conf->name());
    }
  }
  return manifest;
}

std::optional<JobManifest> JobManifest::Decode(std::string_view bytes,
                                               int group_size) {
  wire::JobManifest in;
  if (!in.ParseFromString(std::string(bytes))) return std::nullopt;
  std::vector<TrainedArray> trained;
  for (const auto& array : in.arrays()) {
    trained.push_back({array.first(), array.count(), array.lr_scale(),
                       array.wd_scale(), array.param(), array.owner(),
                       array.learns() ? 1 : 0});
  }
  auto dataset = DecodeDatasetMetadata(in.metadata());
  auto models = DecodeModelStructures(in.structures());
  if (in.workers() < 1 || in.workers() > group_size || in.updates() < 0 ||
      in.end_step() < 0 || in.steps_per_epoch() < 1 || !dataset || !models ||
      !AreLaidOut(trained, group_size)) {
    return std::nullopt;
  }
  return JobManifest{in.workers(),        in.updates(),
                     std::move(trained),  in.data(),
                     std::move(*dataset), {in.end_step(), in.steps_per_epoch()},
                     std::move(*models),  in.formats()};
}

std::string JobManifest::Encode() const {
  wire::JobManifest out;
  out.set_workers(workers);
  out.set_updates(updates);
  for (const TrainedArray& trained : arrays) {
    auto& array = *out.add_arrays();
    array.set_first(trained.first);
    array.set_count(trained.count);
    array.set_lr_scale(trained.lr_scale);
    array.set_wd_scale(trained.wd_scale);
    array.set_param(trained.param);
    array.set_owner(trained.owner);
    array.set_learns(trained.learns != 0);
  }
  out.set_data(data);
  out.set_metadata(EncodeDatasetMetadata(metadata));
  out.set_end_step(epoch_steps.end);
  out.set_steps_per_epoch(epoch_steps.per_epoch);
  out.set_structures(EncodeModelStructures(structures));
  out.set_formats(formats);
  return out.SerializeAsString();
}

JobManifest JobManifest::Receive(Mailbox& mailbox) {
  const Message message =
      mailbox.Await(MessageKind::kManifest, NodeMap::Main(0));
  std::optional<JobManifest> manifest =
      Decode(TextOf(message), mailbox.nodes().topology().workers_per_group);
  mailbox.Require(manifest.has_value(), message);
  return std::move(manifest).value();
}

void JobManifest::SendTo(int rank, Mailbox& mailbox) const {
  mailbox.Send(NodeMap::Main(rank), {MessageKind::kManifest},
               BytesOf(Encode()));
}

void JobManifest::SetFormats(ParamTable& table) const {
  for (size_t i = 0; i < std::min(table.size(), formats.size()); ++i) {
    for (const WeightFormat format :
         {WeightFormat::kPanels, WeightFormat::kBFloat16Panels}) {
      if (table[i].spec.can_be_packed && table[i].fixed() &&
          formats[i] == static_cast<char>(format))
        table[i].format = format;
    }
  }
}

void JobManifest::RequireSameData(const JobManifest& own,
                                  const std::string& own_name) const {
  std::istringstream lines(data);
  std::istringstream own_lines(own.data);
  for (std::string line, own_line;
       std::getline(lines, line) && std::getline(own_lines, own_line);) {
    if (line == own_line) continue;
    throw InputError(fmt::format(
        "the data differs between the ranks: {} has {}, but rank 0 has {}. "
        "Copy the same files to every host that has workers",
        own_name, own_line, line));
  }
}

}  // namespace singa
