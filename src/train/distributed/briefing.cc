#include "train/distributed/briefing.h"

#include <fmt/format.h>
#include <xxhash.h>

#include <algorithm>
#include <cmath>
#include <sstream>

#include "net/param_layout.h"

namespace singa {
namespace {

// Of samples spread over the set, which is enough to tell another copy of the
// data from a different one.
uint64_t Digest(const Feed& feed) {
  constexpr int64_t kMostSamples = 64;
  const int64_t samples = std::min(kMostSamples, feed.samples());
  const std::unique_ptr<Feed> single = feed.Part({}, 1);
  uint64_t digest = 0;
  for (int64_t i = 0; i < samples; ++i) {
    const Batch sample = single->ReadPass(i * feed.samples() / samples);
    digest = XXH3_64bits_withSeed(sample.values.data(),
                                  sample.values.size_bytes(), digest);
    digest = XXH3_64bits_withSeed(sample.labels.data(),
                                  sample.labels.size_bytes(), digest);
    digest = XXH3_64bits_withSeed(sample.targets.data(),
                                  sample.targets.size_bytes(), digest);
  }
  return digest;
}

}  // namespace

std::optional<std::vector<TrainedArray>> ReadTrainedArrays(
    std::span<const std::byte> bytes, int workers) {
  if (bytes.size() % sizeof(TrainedArray) != 0) return std::nullopt;
  std::vector<TrainedArray> arrays(bytes.size() / sizeof(TrainedArray));
  std::copy(bytes.begin(), bytes.end(),
            std::as_writable_bytes(std::span(arrays)).begin());
  int owner = kEveryWorker;
  int64_t end = 0;
  for (const TrainedArray& array : arrays) {
    if (array.owner > owner) end = 0;
    if (array.owner < owner || array.owner >= workers || array.first != end ||
        array.count < 1 || array.count > kMaxTensorValues || array.param < 0 ||
        !std::isfinite(array.lr_scale) || !std::isfinite(array.wd_scale)) {
      return std::nullopt;
    }
    owner = array.owner;
    end += ParamLayout::Padded(array.count);
  }
  return arrays;
}

Briefing Briefing::Of(const RunPlan& whole, const Topology& topology) {
  const PhasePlan& train = whole.train.value();
  Briefing briefing{BusyWorkers(train.splits),
                    0,
                    TrainedArrays(whole.params, train.net, topology),
                    "",
                    {}};
  if (topology.worker_processes() == 1) return briefing;
  briefing.facts = whole.facts;
  for (const PhasePlan* phase : whole.Phases()) {
    for (size_t i = 0; i < phase->feeds.size(); ++i) {
      const Feed& feed = *phase->feeds[i];
      briefing.data += fmt::format(
          "{} samples of shape {} and checksum {:016x} in the {} input "
          "\"{}\"\n",
          feed.samples(), ShapeText(feed.sample_shape()), Digest(feed),
          PhaseName(phase->phase), phase->net.inputs[i].conf->name());
    }
  }
  return briefing;
}

Briefing Briefing::Receive(Mailbox& mailbox) {
  const Message message =
      mailbox.Await(MessageKind::kBriefing, NodeMap::Main(0));
  const int64_t workers = message.header.key;
  mailbox.Require(
      workers > 0 && workers <= mailbox.nodes().topology().workers_per_group,
      message);
  auto arrays = ReadTrainedArrays(message.payload,
                                  mailbox.nodes().topology().workers_per_group);
  mailbox.Require(arrays && message.header.number >= 0, message);
  const auto await_text = [&mailbox] {
    return std::string(
        TextOf(mailbox.Await(MessageKind::kDataDigest, NodeMap::Main(0))));
  };
  Briefing briefing{static_cast<int>(workers),
                    message.header.number,
                    std::move(arrays).value(),
                    await_text(),
                    {}};
  std::optional<DataFacts> facts = DecodeDataFacts(await_text());
  mailbox.Require(facts.has_value(), message);
  briefing.facts = std::move(facts).value();
  return briefing;
}

void Briefing::SendTo(int rank, Mailbox& mailbox) const {
  mailbox.Send(NodeMap::Main(rank), {MessageKind::kBriefing, workers, updates},
               std::as_bytes(std::span(arrays)));
  mailbox.Send(NodeMap::Main(rank), {MessageKind::kDataDigest}, BytesOf(data));
  const std::string facts_text = EncodeDataFacts(facts);
  mailbox.Send(NodeMap::Main(rank), {MessageKind::kDataDigest},
               BytesOf(facts_text));
}

void Briefing::RequireSameData(const Briefing& own,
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
