// Rank 0's part in a job of several workers: it takes the groups' reports, and
// says when each may train.

#ifndef SINGA_TRAIN_DISTRIBUTED_COORDINATOR_H_
#define SINGA_TRAIN_DISTRIBUTED_COORDINATOR_H_

#include <cstdint>
#include <deque>
#include <exception>
#include <optional>
#include <vector>

#include "exchange/global_params.h"
#include "exchange/mailbox.h"
#include "train/distributed/rejoin_tracker.h"
#include "train/distributed/staleness_limit.h"
#include "train/loop/coordinator_client.h"
#include "train/record/recorder.h"

namespace singa {

// Groups train freely until something needs the whole model: a checkpoint, the
// end of the warm-up, a signal, the end. Then the job pauses: each group ends
// its step and arrives, so that what is saved has every step of every group
// exactly once. Nobody waits for a group that is lost, until the end.
class Coordinator {
 public:
  // `workers` of each group have work. All arguments must outlive this.
  Coordinator(const JobProto& job, Mailbox& mailbox, int workers,
              const TrainingState& start, GlobalParams& global_params,
              Recorder& recorder, RejoinTracker& rejoins);

  // Returns when every worker has left: 0, or the signal that stopped the job.
  // Throws RunError.
  int Run();

 private:
  struct Group {
    bool waiting = false;  // From its arrival to its release.
    bool pause_requested = false;
    bool finished = false;  // It has arrived with all its steps done.
    bool lost = false;
    std::optional<Message> statistics;  // They come before the arrival.
    // Its latest mark, and the latest whose report is out, since it arrived.
    std::optional<GroupState> marked, reported;
  };

  void OnMessage(const Message& message);
  void OnReport(const Message& message);
  void OnAlarm();
  void OnBarrierRequest(int group, const BarrierRequest& request);
  void Begin(int group);
  void Lose(int group);
  // Returns whether the group has trained since its last state.
  bool Advance(int group, const GroupState& state);
  void Pause(const BarrierRequest& cause);
  // Returns false once the job is over.
  bool Proceed();
  // Does the work of the pause once all wait. Returns whether the job goes on.
  bool EndPause();
  void Admit();
  void Release(int group, bool go_on);
  int AwaitWorkers();
  [[nodiscard]] bool WarmUpIsOver() const;
  [[nodiscard]] bool TrainingIsOver() const;

  const JobProto& job_;
  Mailbox& mailbox_;
  int workers_;
  GlobalParams& global_params_;
  Recorder& recorder_;
  RejoinTracker& rejoins_;
  TrainingState state_;  // As of each group's last arrival.
  std::vector<Group> groups_;
  std::deque<int> ready_;  // Those that wait to train, in order of arrival.
  StalenessLimit staleness_limit_;
  std::optional<BarrierRequest> pause_;  // Its weightiest cause.
  bool warming_up_;
  bool validating_ = false;     // Group 0 is, and the others wait for that.
  std::exception_ptr failure_;  // Thrown once the model is saved.
};

}  // namespace singa

#endif  // SINGA_TRAIN_DISTRIBUTED_COORDINATOR_H_
