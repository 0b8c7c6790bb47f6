// Whom a worker reports to, and asks whether to go on.

#ifndef SINGA_TRAIN_LOOP_COORDINATOR_CLIENT_H_
#define SINGA_TRAIN_LOOP_COORDINATOR_CLIENT_H_

#include <string>

#include "model/training_state.h"
#include "train/metrics/report.h"

namespace singa {

// A group at rest between two steps, with all its updates applied.
struct BarrierRequest {
  // Of those that meet in one pause, the last in this list decides.
  enum class Reason {
    kPauseRequested,
    kCheckpoint,     // One is due.
    kValidating,     // The other groups are to rest until its next arrival.
    kValidated,      // Early stopping has judged the model as it stands.
    kFinished,       // It has trained all its steps.
    kTested,         // The final test is over too.
    kStopped,        // By a signal.
    kFailed,         // A worker has an error, which it throws once released.
    kBadEvaluation,  // The loss of the phase named by `detail` is not finite.
    kDiverged,       // That of the training layer named by `detail` is not.
  };

  Reason reason = Reason::kPauseRequested;
  GroupState state;
  std::string detail;
};

class CoordinatorClient {
 public:
  virtual ~CoordinatorClient() = default;

  // Only a group's first worker calls these three.
  virtual void Publish(const Report& report) = 0;
  // Where the group stands once its next report is out, for one that may be
  // lost.
  virtual void Mark(const GroupState& /*state*/) {}
  // Whether the group is to arrive before it trains `step`. It never waits.
  virtual bool PauseRequested(int64_t step) = 0;

  // Throws Interrupted if the job has failed. For work that sends no message.
  virtual void RequireAlive() = 0;

  // All workers of the group call this together. It returns when they may go
  // on, or false if the job is ending. Throws what ends the job.
  virtual bool Barrier(const BarrierRequest& request) = 0;
};

}  // namespace singa

#endif  // SINGA_TRAIN_LOOP_COORDINATOR_CLIENT_H_
