// Watches the other processes of a job, so that no wait lasts for ever.

#ifndef SINGA_TRAIN_DISTRIBUTED_MONITOR_H_
#define SINGA_TRAIN_DISTRIBUTED_MONITOR_H_

#include <chrono>
#include <exception>
#include <string>
#include <vector>

#include "cluster/membership.h"
#include "exchange/mailbox.h"
#include "train/support/stop_signal.h"

namespace singa {

// Heartbeats have a thread of their own, so a long step is not taken for
// silence. Only time for which this process ran counts, so neither is a job
// that was suspended as a whole.
//
// Rank 0 watches all others, and they watch only rank 0, which passes signals
// and errors on.
class Monitor {
 public:
  using Clock = Transport::Clock;

  // `names` are the ranks', for messages. All arguments must outlive this.
  Monitor(const Network& network, Membership& membership,
          const std::vector<std::string>& names, Clock::duration timeout,
          StopSignal& stop);

  // Passes stop signals on, until Interrupted. Throws the error of a rank that
  // has failed, and LostPeerError if one that the job needs is gone or silent
  // or if the job has stalled.
  void Run();

  // Tells the other ranks of the error that ends this one, unless it came from
  // them, and returns the nodes told.
  [[nodiscard]] std::vector<NodeId> Announce(
      const std::exception_ptr& failure) const;

 private:
  struct Peer {
    Clock::duration silence{};
    std::string waits;  // What the rank waits for; empty if it works.
    std::optional<int> departure{};  // The last that was acted on.
  };

  [[nodiscard]] bool Watches(int rank) const;
  void OnMessage(const Message& message);
  void Beat();
  void CheckPeer(int rank);
  // Gives up a process of a restart group, unless it is later than
  // `generation`.
  void Drop(int rank, int generation);
  void Check(Clock::duration elapsed);
  [[nodiscard]] std::string DescribeWaits() const;

  Network network_;
  Membership& membership_;
  const std::vector<std::string>& names_;
  int rank_;
  Clock::duration timeout_;
  Clock::duration period_;
  StopSignal& stop_;
  std::vector<Peer> peers_;  // By rank, including this rank.
  Clock::duration standstill_{};
  bool was_told_ = false;
};

}  // namespace singa

#endif  // SINGA_TRAIN_DISTRIBUTED_MONITOR_H_
