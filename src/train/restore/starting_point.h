// Chooses and opens the files that a run starts from.

#ifndef SINGA_TRAIN_RESTORE_STARTING_POINT_H_
#define SINGA_TRAIN_RESTORE_STARTING_POINT_H_

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "config/job.h"
#include "model/model_file.h"
#include "train/support/log.h"
#include "train/workspace/workspace.h"

namespace singa {

class PretrainedLayers;

struct StartingPoint {
  enum class Kind {
    kFresh,    // The files may hold any part of the model.
    kResumed,  // The files hold the whole model and the optimiser state.
    kTrained,  // The files hold the whole model.
  };

  Kind kind = Kind::kFresh;
  std::vector<ModelFile> files;  // Later files override earlier ones.
  TrainingState state;           // Empty for kTrained.
  // PretrainedLayers::Open sets these. `tokenizers` is the metadata of the text
  // inputs whose tokenizers are not those of `files`.
  std::shared_ptr<PretrainedLayers> pretrained{};
  DatasetMetadata tokenizers{};
  // Whether the frozen arrays are loaded already, and so are passed over.
  bool keeps_frozen = false;
};

struct StartRequest {
  bool resume = false;
  bool only_check = false;
  // In a restart: the run's ID and its TrainingSetup::DataDigest so far, or 0.
  int64_t run = 0, data = 0;
  int workspace_lock = 0;  // See Workspace::Lock.
  bool may_be_on_new_host = false;
  bool has_saved =
      false;  // Before this restart, the run has made a checkpoint.
  // Fetches a newer checkpoint from another host, if the job has several.
  std::function<void(Workspace&)> gather_copies{};
};

// Where training starts: with `resume`, the workspace's newest whole checkpoint
// if it has any, which may be the best model; else the job's checkpoint_path.
// An entry that a run of the job has moved aside is followed by `resume`, and
// passed over by a check.
// Throws InputError.
StartingPoint FindTrainingStart(const Job& job, const Workspace& workspace,
                                const StartRequest& request, Log& log);

// The trained model, which is the first there is of: `model_path`, a
// checkpoint_path inside the workspace, with early stopping its best model, its
// newest whole checkpoint, any other checkpoint_path. A job with a kPretrained
// layer may have none of them. Throws InputError.
StartingPoint FindTrainedModel(const Job& job, const Workspace& workspace,
                               const std::string& model_path, Log& log);

// The error for a job whose parameters no file holds.
InputError NoTrainedModel(const Job& job);

// Logs that the files were loaded, and closes them.
void CloseLoadedFiles(StartingPoint& start, Log& log);

// The path of the newest whole checkpoint from before `step`.
std::optional<std::string> FindCheckpointBefore(const Workspace& workspace,
                                                int64_t step);

}  // namespace singa

#endif  // SINGA_TRAIN_RESTORE_STARTING_POINT_H_
