// The nets of one run with their data: opened and checked, but not allocated.

#ifndef SINGA_TRAIN_PLAN_RUN_PLAN_H_
#define SINGA_TRAIN_PLAN_RUN_PLAN_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "config/job.h"
#include "config/topology.h"
#include "data/loader/data_loader.h"
#include "net/compile/make_plan.h"
#include "singa/algorithm.h"

namespace singa {

// The value of test_steps or validate_steps that reads each sample exactly
// once.
inline constexpr int64_t kWholeSet = -1;

// "train", "validation" or "test".
const char* PhaseName(Phase phase);

// Whether every worker has the tuned CPU kernels.
bool RunsOnTunedCpu(const JobProto& job);

class OutputSink;

struct PhasePlan {
  // Such as "200 of the 1000 samples" if an evaluation reads only part of its
  // set, else "".
  [[nodiscard]] std::string Coverage() const;
  // The metadata of the input whose labels `layer`, a part of `net`, reads. It
  // is empty if that input is not built in.
  [[nodiscard]] const InputMetadata& LabelsOf(const LayerSummary& layer) const;

  Phase phase = kTrain;
  // The batches in one step or one evaluation, or kWholeSet.
  int64_t batches = 1;
  Plan net;
  std::vector<std::unique_ptr<DataLoader>> loaders;  // By Plan::inputs.
  PlanRequest request{};                             // What gave `net`.
  // The sinks by Plan::outputs, in the one worker of the job that writes them.
  std::vector<std::shared_ptr<OutputSink>> sinks{};
  // Of every `groups` batches in the sample order, this worker takes number
  // `group`.
  int64_t group = 0;
  int groups = 1;
  NetSplit splits{};  // How the workers of a group split the layers.
  // The inputs that are shuffled because they are sorted by class.
  std::vector<const LayerProto*> sorted_inputs{};
};

// A worker's place in the job.
struct WorkerRole {
  int group = 0;
  int groups = 1;
  int index = 0;
  // How many workers of the group have a part of the training net.
  int workers = 1;
};

struct RunPlan {
  // The phases that run.
  [[nodiscard]] std::vector<const PhasePlan*> Phases() const;
  // The slots of `param` that a checkpoint holds.
  [[nodiscard]] std::vector<int> SavedSlots(const StoredParam& param) const;

  WorkerRole role;
  ParamTable params;
  // Whether a worker updates the parameters that are not in shards, and those
  // that are. Otherwise it leaves their gradients for its Exchange.
  bool updates_locally = true;
  bool updates_shards = true;
  // Whether the Exchange applies clip_norm. It does where it sums all gradients
  // among the workers.
  bool exchange_clips = false;

  int state_count = 0;  // Arrays of optimiser state per trained parameter.
  bool has_outer_state = false;              // Of local steps.
  const UserAlgorithm* algorithm = nullptr;  // Null if it is built in.
  std::optional<PhasePlan> train, validation, test;
  // The metadata of the training data, or as stored with the model. A worker
  // has none.
  DatasetMetadata metadata;
  // The parameters that checkpoints leave to a pretrained model. TrainingSetup
  // finds them.
  std::set<std::string> left_to_base;
};

// The dataset metadata of the model that training starts from, if it has any.
struct StartingMetadata {
  DatasetMetadata metadata;
  bool may_change = false;  // As LoaderRequest::metadata_may_change.
};

// PlanTraining and PlanTest plan for one worker with the whole net, and how a
// group would split it.
// They read all the data that the run will use, and no other. They throw
// InputError. The plan points into `job`.
RunPlan PlanTraining(const Job& job, const Topology& topology,
                     const StartingMetadata& start = {});
RunPlan PlanTest(const Job& job, DatasetMetadata metadata);

// What the planner must know about `loader`, which is that of `layer`.
InputSignature SignatureOf(const LayerProto& layer, const DataLoader& loader);
LabelSignature LabelSignatureOf(const InputMetadata& metadata);
// The part of an InputSignature that follows from the shape of a sample, and
// the columns of a table.
InputSignature SignatureOf(const LayerProto& layer, Shape sample,
                           const TableSchema& columns, int64_t batch_size);
// What a kRGBImage subtracts from an input of `request`: the model's copy of
// its meanfile if `metadata` has one. Throws InputError.
std::vector<float> MeanOf(const Job& job, const LayerProto& layer,
                          const PlanRequest& request,
                          const DatasetMetadata& metadata);

// One worker's part of what PlanTraining gave, whose data it shares. Only group
// 0 validates and tests.
RunPlan PlanWorker(const Job& job, const RunPlan& whole,
                   const WorkerRole& role);

}  // namespace singa

#endif  // SINGA_TRAIN_PLAN_RUN_PLAN_H_
