#include "train/distributed/monitor.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <climits>
#include <csignal>
#include <new>

#include "base/deadline.h"
#include "base/lost_peer.h"
#include "cluster/failure.h"

namespace singa {
namespace {

using std::chrono::milliseconds;

constexpr size_t kMostWaitsShown = 4;

}  // namespace

Monitor::Monitor(const Network& network, Membership& membership,
                 const std::vector<std::string>& names, Clock::duration timeout,
                 StopSignal& stop)
    : network_(network),
      membership_(membership),
      names_(names),
      rank_(membership.rank()),
      timeout_(timeout),
      period_(std::clamp<Clock::duration>(timeout / 10, milliseconds(1),
                                          milliseconds(200))),
      stop_(stop),
      peers_(names.size()) {}

void Monitor::Run() {
  const NodeId node = network_.nodes.Monitor(rank_);
  for (Clock::time_point last = Clock::now();;) {
    Beat();
    while (const auto message =
               network_.transport.Receive(node, last + period_))
      OnMessage(*message);
    const Clock::time_point now = Clock::now();
    Check(std::min(now - last, 2 * period_));
    last = now;
  }
}

bool Monitor::Watches(int rank) const { return (rank == 0) != (rank_ == 0); }

void Monitor::OnMessage(const Message& message) {
  const Header& header = message.header;
  if (KindOf(message) == MessageKind::kAbort) {
    was_told_ = true;
    wire::Failure failure;
    failure.ParseFromString(std::string(TextOf(message)));
    std::rethrow_exception(ErrorOf(failure));
  }
  Peer& peer = peers_[network_.nodes.ranks().at(header.from)];
  peer.silence = {};
  peer.waits = TextOf(message);
  if (header.number != 0) standstill_ = {};
  if (header.key > 0 && header.key < NSIG && stop_.received() == 0)
    stop_.Deliver(static_cast<int>(header.key));
}

void Monitor::Beat() {
  const bool worked = network_.activity.TakeProgress();
  if (worked) standstill_ = {};
  peers_[rank_] = {{}, worked ? "" : DescribeWaits()};
  const Header header{network_.nodes.Monitor(rank_),
                      static_cast<int32_t>(MessageKind::kHeartbeat),
                      stop_.received(), worked ? 1 : 0};
  for (int rank = 0; rank < std::ssize(peers_); ++rank) {
    if (Watches(rank))
      network_.transport.Send(network_.nodes.Monitor(rank), header,
                              BytesOf(peers_[rank_].waits));
  }
}

void Monitor::Drop(int rank, int generation) {
  // The coordinator may be waiting for a checkpoint that waits for this rank.
  network_.transport.Drop(rank, generation);
  network_.transport.Send(
      NodeMap::Main(0),
      {network_.nodes.Monitor(0), static_cast<int32_t>(MessageKind::kLost),
       rank, generation},
      {});
}

void Monitor::CheckPeer(int rank) {
  // A rank's last messages, which may explain its leaving, get this long. And
  // one that the runtime has lost sight of, but that still speaks, is alive.
  constexpr milliseconds kLastMessagesWait(1000);
  Clock::duration& silence = peers_[rank].silence;
  const std::optional<int> departure = membership_.Departure(rank);
  if (membership_.RestartGroupOf(rank) != 0) {
    if (std::exchange(peers_[rank].departure, departure) != departure)
      Drop(rank, departure.value());
    if (silence < timeout_) return;
    if (!network_.transport.IsAway(rank)) standstill_ = {};
    Drop(rank, INT_MAX);
    wire::Event event;
    event.set_silent_rank(rank);
    membership_.Tell(event);
    silence = {};
    return;
  }
  if (silence >= kLastMessagesWait && departure) {
    throw LostPeerError(fmt::format(
        "{} has ended before the job, or is cut off; see its log, its "
        "network, and whether its host ran out of memory",
        names_[rank]));
  }
  // A restart group that is cut off is replaced before it can end the job.
  const Clock::duration limit =
      membership_.RestartGroupOf(rank_) == 0 ? timeout_ : timeout_ * 3 / 2;
  if (silence >= limit) {
    throw LostPeerError(fmt::format(
        "{} has been silent for {:g} s: it is frozen or dead, or {} cannot "
        "reach it. Check that host and the network, or raise "
        "cluster.timeout_s",
        names_[rank], SecondsIn(limit), names_[rank_]));
  }
}

void Monitor::Check(Clock::duration elapsed) {
  // Only rank 0 knows whether every rank lives.
  bool all_heard = rank_ == 0;
  for (int rank = 0; rank < std::ssize(peers_); ++rank) {
    if (!Watches(rank)) continue;
    peers_[rank].silence += elapsed;
    CheckPeer(rank);
    // An elastic job waits for no rank that it does without.
    if (membership_.info().elastic_size() > 0 &&
        membership_.RestartGroupOf(rank) != 0 &&
        network_.transport.IsAway(rank))
      continue;
    all_heard &= peers_[rank].silence < timeout_ / 2;
  }
  standstill_ += elapsed;
  if (!all_heard || standstill_ < timeout_) return;
  std::vector<std::string> waits;
  for (const Peer& peer : peers_) {
    if (!peer.waits.empty() && waits.size() < kMostWaitsShown)
      waits.push_back(peer.waits);
  }
  throw LostPeerError(fmt::format(
      "the job has stood still for {:g} s, although every process is alive: "
      "{}. A message is lost or held up; check the network and any firewall "
      "between the hosts, or raise cluster.timeout_s",
      SecondsIn(timeout_), fmt::join(waits, "; ")));
}

std::string Monitor::DescribeWaits() const {
  const NodeMap& nodes = network_.nodes;
  std::vector<std::string> waits;
  for (NodeId node = 0;
       node < std::ssize(nodes.ranks()) && waits.size() < kMostWaitsShown;
       ++node) {
    if (const NodeId awaited = network_.activity.Awaited(node); awaited >= 0)
      waits.push_back(nodes.Name(node) + " waits for " + nodes.Name(awaited));
  }
  return fmt::format("{}", fmt::join(waits, "; "));
}

std::vector<NodeId> Monitor::Announce(const std::exception_ptr& failure) const {
  std::vector<NodeId> told;
  if (was_told_ && rank_ != 0) return told;
  const Header header{network_.nodes.Monitor(rank_),
                      static_cast<int32_t>(MessageKind::kAbort)};
  wire::Failure own = FailureOf(failure);
  if (own.kind() == wire::Failure::MEMORY) {
    own.set_kind(wire::Failure::RUN);
    own.set_text(names_[rank_] +
                 " is out of memory; free some, or use a smaller batchsize");
  } else if (!membership_.info().one_host() && !was_told_) {
    own.set_text(fmt::format("{} reports: {}", names_[rank_], own.text()));
  }
  const std::string text = own.SerializeAsString();
  for (int rank = 0; rank < std::ssize(names_); ++rank) {
    if (!Watches(rank)) continue;
    try {
      network_.transport.Send(network_.nodes.Monitor(rank), header,
                              BytesOf(text));
      told.push_back(network_.nodes.Monitor(rank));
    } catch (const std::exception&) {
      continue;  // That rank will notice the silence.
    }
  }
  return told;
}

}  // namespace singa
