#include "train/distributed/monitor.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <csignal>
#include <new>

#include "base/lost_peer.h"

namespace singa {
namespace {

using std::chrono::milliseconds;

constexpr size_t kMostWaitsShown = 4;

// The key of a kAbort.
enum ErrorKind { kRunError, kInputError, kLostPeerError };

double Seconds(Monitor::Clock::duration time) {
  return std::chrono::duration<double>(time).count();
}

}  // namespace

Monitor::Monitor(const Network& network, Membership& membership,
                 const std::vector<std::string>& names, Clock::duration timeout,
                 StopSignal& stop)
    : network_(network),
      membership_(membership),
      names_(names),
      restart_context_(membership.restart_context()),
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

bool Monitor::Watches(int rank) const {
  return rank != rank_ && (rank == 0 || rank_ == 0 ||
                           (restart_context_.RestartGroupOf(rank) == 0 &&
                            restart_context_.RestartGroupOf(rank_) == 0));
}

bool Monitor::HasRestartGroups() const {
  return std::ranges::any_of(
      restart_context_.restart_groups,
      [](int restart_group) { return restart_group != 0; });
}

void Monitor::OnMessage(const Message& message) {
  const Header& header = message.header;
  if (KindOf(message) == MessageKind::kAbort) {
    was_told_ = true;
    const std::string text(TextOf(message));
    if (header.key == kInputError) throw InputError(text);
    if (header.key == kLostPeerError) throw LostPeerError(text);
    throw RunError(text);
  }
  peers_[network_.nodes.ranks().at(header.from)] = {
      {}, std::string(TextOf(message))};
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

void Monitor::CheckPeer(int rank) {
  // A rank's last messages, which may explain its leaving, get this long. And
  // one that the runtime has lost sight of, but that still speaks, is alive.
  constexpr milliseconds kLastMessagesWait(1000);
  Clock::duration& silence = peers_[rank].silence;
  if (restart_context_.RestartGroupOf(rank) != 0) {
    // A job that is stopping has no reason to wait for the rank's replacement.
    const bool is_gone = stop_.received() != 0 &&
                         silence >= kLastMessagesWait &&
                         membership_.HasLeft(rank);
    if (silence < timeout_ && !is_gone) return;
    // The coordinator may be waiting for a checkpoint that waits for this rank.
    if (network_.routes != nullptr) network_.routes->Drop(rank);
    network_.transport.Send(NodeMap::Main(0),
                            {network_.nodes.Monitor(0),
                             static_cast<int32_t>(MessageKind::kLost), rank},
                            {});
    restart_context_.note_silence(rank);
    silence = standstill_ = {};
    return;
  }
  if (silence >= kLastMessagesWait && membership_.HasLeft(rank)) {
    throw LostPeerError(fmt::format(
        "{} has ended before the job, or is cut off; see its log, its "
        "network, and whether its host ran out of memory",
        names_[rank]));
  }
  // A restart group that is cut off is replaced before it can end the job.
  const Clock::duration limit =
      restart_context_.RestartGroupOf(rank_) == 0 ? timeout_ : timeout_ * 3 / 2;
  if (silence >= limit) {
    throw LostPeerError(fmt::format(
        "{} has been silent for {:g} s: it is frozen or dead, or {} cannot "
        "reach it. Check that host and the network, or raise "
        "cluster.timeout_s",
        names_[rank], Seconds(limit), names_[rank_]));
  }
}

void Monitor::Check(Clock::duration elapsed) {
  bool all_heard = true;
  for (int rank = 0; rank < std::ssize(peers_); ++rank) {
    if (rank == rank_) continue;
    if (Watches(rank)) {
      peers_[rank].silence += elapsed;
      CheckPeer(rank);
    }
    all_heard &= Watches(rank) && peers_[rank].silence < timeout_ / 2;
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
      Seconds(timeout_), fmt::join(waits, "; ")));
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
  if (was_told_ && !(rank_ == 0 && HasRestartGroups())) return told;
  Header header{network_.nodes.Monitor(rank_),
                static_cast<int32_t>(MessageKind::kAbort)};
  std::string text;
  try {
    std::rethrow_exception(failure);
  } catch (const std::bad_alloc&) {
    text = names_[rank_] +
           " is out of memory; free some, or use a smaller batchsize";
  } catch (const std::exception& error) {
    if (dynamic_cast<const InputError*>(&error) != nullptr)
      header.key = kInputError;
    if (dynamic_cast<const LostPeerError*>(&error) != nullptr)
      header.key = kLostPeerError;
    text = membership_.one_host() || was_told_
               ? error.what()
               : fmt::format("{} reports: {}", names_[rank_], error.what());
  }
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
