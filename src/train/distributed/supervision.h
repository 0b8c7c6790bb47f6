// What rank 0 takes from its supervisor, and tells it.

#ifndef SINGA_TRAIN_DISTRIBUTED_SUPERVISION_H_
#define SINGA_TRAIN_DISTRIBUTED_SUPERVISION_H_

#include <filesystem>
#include <functional>

#include "cluster/membership.h"
#include "train/restore/training_setup.h"
#include "train/workspace/run_id.h"

namespace singa {

inline StartRequest StartRequestOf(const wire::RankInfo& info, bool resume) {
  return {.resume = resume || info.resumes(),
          .run = info.run(),
          .data = info.data(),
          .workspace_lock = info.workspace_lock(),
          .may_be_on_new_host = !info.one_host(),
          .has_saved = info.has_saved()};
}

// From now on a restart resumes this run.
inline void TellOfTraining(Membership& membership, TrainingSetup& setup) {
  wire::Event event;
  wire::Event::Training& training = *event.mutable_training();
  training.set_run(ReadRunId(setup.workspace()));
  training.set_data(setup.DataDigest());
  training.set_workspace(std::filesystem::absolute(setup.workspace().path()));
  membership.Tell(event);
}

// For CheckpointAids::on_saved. Progress renews the job's restarts.
inline std::function<void(int64_t)> ProgressTeller(Membership& membership) {
  return [&membership](int64_t steps) {
    wire::Event event;
    event.set_saved_steps(steps);
    membership.Tell(event);
  };
}

}  // namespace singa

#endif  // SINGA_TRAIN_DISTRIBUTED_SUPERVISION_H_
