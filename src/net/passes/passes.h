// The passes that turn a worker's net into a plan, in the order that MakePlan
// runs them.

#ifndef SINGA_NET_PASSES_PASSES_H_
#define SINGA_NET_PASSES_PASSES_H_

#include <cstdint>

#include "config/job.h"
#include "net/ir/plan.h"
#include "net/parallel/task.h"

namespace singa {

// lower.cc: builds and differentiates the typed graph of each micro-batch.
Plan Lower(WorkerNet net, const PlanRequest& request, const ParamTable& table);

// lookups.cc: turns matmuls with one-hot rows into lookups.
void UseLookups(Program& program);

// predictions.cc: fills Plan::predictions.
void KeepPredictions(const Job& job, Plan& plan);

// defer_updates.cc: puts a HostTurn before the passes and another after them,
// with all marks outside, and keeps the gradients.
void DeferUpdates(Plan& plan);

// clip_norm.cc: holds back every GradientReady until all gradients are known,
// and scales them to a joint norm of at most `limit`.
void ClipGradients(float limit, const PlanRequest& request,
                   const ParamTable& table, Plan& plan);

// local_update.cc: turns each GradientReady whose gradient is not left in the
// store into an Update.
void UpdateLocally(const Job& job, const UpdateRule& rule,
                   const ParamTable& table, Program& program);

// clip_norm.cc: moves the scaling of a gradient into its Update, if it has one.
void ClipInUpdates(Program& program);

// fusion.cc: moves sums, activations, derivatives and updates into the
// operation that computes their input, where nothing else reads that.
void Fuse(Program& program);

// bfloat16.cc: stores activations, their gradients and a working copy of the
// weights in bfloat16.
void StoreInBfloat16(const ParamTable& table, Plan& plan);

// send_early.cc: sends values as soon as they are made, so that they travel
// while other work is done.
void SendEarly(Program& program);

// fusion_groups.cc: joins neighbouring operations on large images into fusion
// groups.
void MakeFusionGroups(Program& program);

// joints.cc: joins batch norm's sums to the convolution that makes their large
// input, so that a CPU reads that while it is in cache.
void JoinSumsToConvolutions(Program& program);

// saved_bfloat16.cc: keeps in bfloat16 the activations that wait for backward,
// unless that saves no memory. Operations still read and write float32.
void SaveInBfloat16(Plan& plan);

// side_by_side.cc: holds back the small operations of backward and the update
// until they are needed, and joins those that are independent.
void RunSideBySide(Program& program);

// joints.cc: brings together what a GPU can do in one kernel.
void MakeJoints(const ParamTable& table, Program& program);

// memory.cc: gives tensors places in the arena, shared where lifetimes allow.
void PlanMemory(Program& program);

// recompute.cc: makes backward compute activations again in place of keeping
// them, as few as bring the arena down to `most_bytes`, or else as near as it
// gets. It follows PlanMemory, and changes no result.
void Recompute(int64_t most_bytes, Program& program);

}  // namespace singa

#endif  // SINGA_NET_PASSES_PASSES_H_
