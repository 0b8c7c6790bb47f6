#include "train/mirror/copy_link.h"

#include <fmt/core.h>

#include <utility>

namespace singa {

using std::chrono::seconds;

// `patience_` outlasts the monitor, which tells better why a rank is silent,
// and leaves time for a busy disk.
CopyLink::CopyLink(const Network& network, std::vector<std::string> names,
                   std::chrono::milliseconds timeout)
    : network_(network),
      names_(std::move(names)),
      patience_(2 * std::chrono::ceil<seconds>(timeout) + seconds(20)) {}

std::string CopyLink::Ask(int rank, CopyVerb verb, const CopyRequest& request) {
  return Exchange(rank, verb, Pack(request));
}

void CopyLink::Put(int rank, FileId file, const std::filesystem::path& source) {
  const InputFile input(source);
  Ask(rank, CopyVerb::kCreate, {.file = file});
  for (int64_t offset = 0; offset < input.size(); offset += kCopyChunkBytes)
    Exchange(rank, CopyVerb::kAppend, ReadChunkOf(input, offset));
  Ask(rank, CopyVerb::kCommit, {});
}

void CopyLink::Get(int rank, FileId file, OutputFile& target) {
  const auto size = Unpack<int64_t>(Ask(rank, CopyVerb::kOpen, {.file = file}));
  for (int64_t offset = 0; offset < size; offset += kCopyChunkBytes)
    target.Append(Ask(rank, CopyVerb::kRead, {.offset = offset}));
}

int64_t CopyLink::Send(int rank, CopyVerb verb, std::string_view payload) {
  network_.transport.Send(network_.nodes.Archive(rank),
                          {network_.nodes.Archive(0),
                           static_cast<int32_t>(MessageKind::kCopyRequest),
                           ++serial_, static_cast<int64_t>(verb)},
                          BytesOf(payload));
  return serial_;
}

// Waits in slices, so that a job's suspension does not count. A rank answers in
// order, so the answer to a later ping shows that the request is lost.
std::string CopyLink::Exchange(int rank, CopyVerb verb,
                               std::string_view payload) {
  constexpr std::chrono::milliseconds kSlice(200);
  const auto replaced = [&] {
    return PeerReplaced(name(rank) + " is being started again");
  };
  const int64_t serial = Send(rank, verb, payload);
  for (int64_t slice = 0; slice < patience_ / kSlice; ++slice) {
    if (network_.transport.IsAway(rank)) throw replaced();
    if (slice > 0 && slice % (seconds(1) / kSlice) == 0)
      Send(rank, CopyVerb::kPing, Pack(CopyRequest()));
    const auto deadline = Transport::Clock::now() + kSlice;
    while (const auto answer = network_.transport.Receive(
               network_.nodes.Archive(0), deadline)) {
      if (KindOf(*answer) != MessageKind::kCopyAnswer ||
          answer->header.from != network_.nodes.Archive(rank) ||
          answer->header.key < serial)
        continue;
      const auto outcome = static_cast<CopyOutcome>(answer->header.number);
      if (answer->header.key > serial || outcome == CopyOutcome::kNotJoined)
        throw replaced();
      if (outcome == CopyOutcome::kDone) return std::string(TextOf(*answer));
      throw CopyRefused(
          fmt::format("{} reports: {}", name(rank), TextOf(*answer)));
    }
  }
  throw LostPeerError(fmt::format(
      "{} has not answered for {} s about the checkpoints in its workspace; "
      "check that host, its disk and the network, or raise cluster.timeout_s",
      name(rank), patience_.count()));
}

}  // namespace singa
