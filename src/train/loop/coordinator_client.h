// Whom a worker reports to, and asks whether to go on.

#ifndef SINGA_TRAIN_LOOP_COORDINATOR_CLIENT_H_
#define SINGA_TRAIN_LOOP_COORDINATOR_CLIENT_H_

#include <string>

#include "model/training_state.h"
#include "train/metrics/report.h"

namespace singa {

// A worker group's entry into a barrier: it is paused between two steps, with
// all its updates applied.
struct BarrierRequest {
  // Why the group pauses. Of the reasons that meet in one pause, the last in
  // this list decides.
  enum class Reason {
    kPauseRequested,
    kCheckpoint,     // A checkpoint is due.
    kValidating,     // The other groups wait until this one's next barrier.
    kValidated,      // Early stopping has judged the model as it stands.
    kFinished,       // The group has trained all its steps.
    kTested,         // The final test is over too.
    kStopped,        // A signal has stopped the job.
    kFailed,         // A worker has an error, which it throws once released.
    kBadEvaluation,  // The loss of the phase named by `detail` is not finite.
    kDiverged,       // The training loss of layer `detail` is not finite.
  };

  Reason reason = Reason::kPauseRequested;
  GroupState state;
  std::string detail;
};

class CoordinatorClient {
 public:
  virtual ~CoordinatorClient() = default;

  // Only a group's first worker calls Publish, SetRejoinPoint and
  // PauseRequested.
  virtual void Publish(const Report& report) = 0;
  // Records where the group stands once its next report is out, in case the
  // group is lost.
  virtual void SetRejoinPoint(const GroupState& /*state*/) {}
  // Whether the group is to enter a barrier before it trains `step`. Does not
  // block.
  virtual bool PauseRequested(int64_t step) = 0;

  // Throws Interrupted if the job has failed. For work that sends no message.
  virtual void RequireAlive() = 0;

  // Pauses the group, all of whose workers call this together. Returns when
  // they may go on, or false if the job is ending. Throws what ends the job.
  virtual bool Barrier(const BarrierRequest& request) = 0;
};

}  // namespace singa

#endif  // SINGA_TRAIN_LOOP_COORDINATOR_CLIENT_H_
