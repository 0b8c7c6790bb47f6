// Rank 0's part in a job of several workers: it takes the groups' reports, and
// says when each may train.

#ifndef SINGA_TRAIN_COORDINATOR_H_
#define SINGA_TRAIN_COORDINATOR_H_

#include <cstdint>
#include <deque>
#include <exception>
#include <optional>
#include <vector>

#include "exchange/keeper.h"
#include "exchange/mailbox.h"
#include "train/admission.h"
#include "train/overseer.h"
#include "train/recorder.h"

namespace singa {

// Groups train freely until something needs the whole model: a checkpoint, the
// end of the warm-up, a signal, the end. Then the job pauses: each group ends
// its step and arrives, so that what is saved has every step of every group
// exactly once.
class Coordinator {
 public:
  // `workers` of each group have work. All arguments must outlive this.
  Coordinator(const JobProto& job, Mailbox& mailbox, int workers,
              const TrainingState& start, Keeper& keeper, Recorder& recorder);

  // Returns when every worker has left: 0, or the signal that stopped the job.
  // Throws RunError.
  int Run();

 private:
  struct Group {
    bool waiting = false;  // From its arrival to its release.
    bool called = false;
  };

  void OnReport(const Message& message);
  // Takes the statistics that come before the arrival.
  void OnArrival(const Message& statistics);
  void Pause(const Arrival& cause);
  // Returns false once the job is over.
  bool Proceed();
  // Does the work of the pause once all wait. Returns whether the job goes on.
  bool EndPause();
  void Admit();
  void Release(int group, bool go_on);
  int AwaitWorkers();
  [[nodiscard]] bool WarmUpIsOver() const;

  const JobProto& job_;
  Mailbox& mailbox_;
  int workers_;
  Keeper& keeper_;
  Recorder& recorder_;
  TrainingState state_;  // As of each group's last arrival.
  std::vector<Group> groups_;
  std::deque<int> ready_;  // Those that wait to train, in order of arrival.
  Admission admission_;
  std::optional<Arrival> pause_;  // Its weightiest cause.
  bool warming_up_;
  std::exception_ptr failure_;  // Thrown once the model is saved.
};

}  // namespace singa

#endif  // SINGA_TRAIN_COORDINATOR_H_
