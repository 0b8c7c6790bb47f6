// The nets of one run with their data: opened and checked, but not allocated.

#ifndef SINGA_TRAIN_RUN_PLAN_H_
#define SINGA_TRAIN_RUN_PLAN_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "config/job.h"
#include "data/feed.h"
#include "net/plan.h"
#include "tensor/device.h"

namespace singa {

// As test_steps or validate_steps: each sample exactly once.
inline constexpr int64_t kWholeSet = -1;

// "train", "validation" or "test".
const char* PhaseName(Phase phase);

struct PhasePlan {
  Phase phase = kTrain;
  int64_t batches = 1;  // In one step or one evaluation, or kWholeSet.
  Plan net;
  std::vector<std::unique_ptr<Feed>> feeds;  // By Plan::inputs.
};

struct RunPlan {
  // The phases that run.
  [[nodiscard]] std::vector<const PhasePlan*> Phases() const;

  ParamTable params;
  int state_count = 0;  // Arrays of optimiser state per trained parameter.
  std::optional<PhasePlan> train, validation, test;
};

// These read all the data that the run will use, and no other. They throw
// InputError. The plan points into `job`.
RunPlan PlanTraining(const Job& job);
RunPlan PlanTest(const Job& job);

// In bytes.
struct MemoryNeed {
  [[nodiscard]] int64_t total() const { return params + nets + data; }

  int64_t params = 0;  // With the optimiser state.
  int64_t nets = 0;
  int64_t data = 0;
};

MemoryNeed MeasureMemory(const RunPlan& plan, Device& device);

// Throws InputError, with the figures, if the process has been granted less.
void RequireMemory(const Job& job, const MemoryNeed& need);

}  // namespace singa

#endif  // SINGA_TRAIN_RUN_PLAN_H_
