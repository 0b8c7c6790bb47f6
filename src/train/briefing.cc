#include "train/briefing.h"

#include <fmt/format.h>
#include <xxhash.h>

#include <algorithm>
#include <sstream>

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
  }
  return digest;
}

}  // namespace

Briefing Briefing::Of(const RunPlan& whole, const Topology& topology) {
  const PhasePlan& train = whole.train.value();
  Briefing briefing{BusyWorkers(train.splits), 0,
                    TrainedArrays(whole.params, train.net, topology), ""};
  if (topology.worker_processes() == 1) return briefing;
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
  const std::span<const TrainedArray> arrays = message.As<TrainedArray>();
  return Briefing{static_cast<int>(workers),
                  message.header.number,
                  {arrays.begin(), arrays.end()},
                  std::string(TextOf(mailbox.Await(MessageKind::kDataDigest,
                                                   NodeMap::Main(0))))};
}

void Briefing::SendToAll(Mailbox& mailbox) const {
  for (int rank = 1; rank < mailbox.nodes().topology().processes(); ++rank) {
    mailbox.Send(NodeMap::Main(rank),
                 {MessageKind::kBriefing, workers, updates},
                 std::as_bytes(std::span(arrays)));
    mailbox.Send(NodeMap::Main(rank), {MessageKind::kDataDigest},
                 BytesOf(data));
  }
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
