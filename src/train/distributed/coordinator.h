// Rank 0's part in a job of several workers: it takes the groups' reports, and
// says when each may train.

#ifndef SINGA_TRAIN_DISTRIBUTED_COORDINATOR_H_
#define SINGA_TRAIN_DISTRIBUTED_COORDINATOR_H_

#include <cstdint>
#include <deque>
#include <exception>
#include <optional>
#include <vector>

#include "config/job.h"
#include "exchange/global_params.h"
#include "exchange/mailbox.h"
#include "train/distributed/rejoin_tracker.h"
#include "train/distributed/staleness_limit.h"
#include "train/loop/coordinator_client.h"
#include "train/record/recorder.h"

namespace singa {

// Groups train freely until something needs the whole model: a checkpoint, the
// end of the warm-up, a group that needs the fixed arrays, a signal, the end.
// Then the job pauses: each group ends its step and enters a barrier, so that
// what is saved has every step of every group exactly once. Nobody waits for a
// group that is lost, until the end.
//
// In an elastic job group 0 sets the pace. A group that comes begins where
// group 0 stands, and one that is away counts as having kept up.
class Coordinator {
 public:
  // `workers` of each group have work. All arguments must outlive this.
  Coordinator(const Job& job, Mailbox& mailbox, int workers,
              const TrainingState& start, GlobalParams& global_params,
              Recorder& recorder, RejoinTracker& rejoins);

  // Coordinates until every worker has left. Returns 0, or the signal that
  // stopped the job. Throws RunError.
  int Run();

 private:
  struct Group {
    bool waiting = false;  // The group is in a barrier, not yet released.
    bool pause_requested = false;
    // The group has entered a barrier with all its steps done.
    bool finished = false;
    bool lost = false;
    bool joins =
        false;  // The group is back, and begins at group 0's next barrier.
    // The group's running statistics, which come before its BarrierRequest.
    std::optional<Message> statistics;
    // Its workers' requests for fixed arrays, which wait for group 0 to pause.
    std::vector<Message> requests;
    // The group's latest mark, and the latest whose report is out, since its
    // last barrier.
    std::optional<GroupState> marked, reported;
  };

  void OnMessage(const Message& message);
  void OnReport(const Message& message);
  void OnAlarm();
  void OnBarrierRequest(int group, const BarrierRequest& request);
  void Begin(int group);
  void Lose(int group);
  void Admit(int group);
  // Brings the groups that an elastic job is without up to group 0.
  void CatchUp();
  void RequestPause(int group);
  // Records `state`. Returns whether the group has trained since its last
  // state.
  bool Advance(int group, const GroupState& state);
  void Pause(const BarrierRequest& cause);
  // Moves a pause along, or lets ready groups train. Returns false once the job
  // is over.
  bool Proceed();
  // Does the work of the pause once all groups wait. Returns whether the job
  // goes on.
  bool EndPause();
  void ReleaseReadyGroups();
  void Release(int group, bool go_on);
  int AwaitWorkers();
  [[nodiscard]] bool WarmUpIsOver() const;
  [[nodiscard]] bool TrainingIsOver() const;

  const JobProto& job_;
  bool is_elastic_;
  Mailbox& mailbox_;
  int workers_;
  GlobalParams& global_params_;
  Recorder& recorder_;
  RejoinTracker& rejoins_;
  TrainingState state_;  // The state as of each group's last barrier.
  std::vector<Group> groups_;
  std::deque<int> ready_;  // Groups that wait to train, oldest first.
  StalenessLimit staleness_limit_;
  // The overriding cause of the pause under way, if any.
  std::optional<BarrierRequest> pause_;
  bool warming_up_;
  bool is_over_ = false;        // Only the final test is left.
  bool validating_ = false;     // Group 0 is validating, and the others wait.
  std::exception_ptr failure_;  // An error to throw once the model is saved.
};

}  // namespace singa

#endif  // SINGA_TRAIN_DISTRIBUTED_COORDINATOR_H_
